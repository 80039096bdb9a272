"""The windows of a running session."""
