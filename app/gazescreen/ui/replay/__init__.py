"""Replaying, comparing and importing recordings."""
