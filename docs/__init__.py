"""The manual, which the application shows offline."""
