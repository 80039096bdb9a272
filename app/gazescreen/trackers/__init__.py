"""One small tracker interface, and the devices behind it."""
