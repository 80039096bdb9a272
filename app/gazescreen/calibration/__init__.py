"""Targets, validation and gaze correction."""
