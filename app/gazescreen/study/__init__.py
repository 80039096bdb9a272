"""A diagnostic-accuracy study's figures, and what a clinic can do with them."""
