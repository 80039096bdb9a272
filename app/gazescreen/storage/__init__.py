"""Journals, session files and the workspace."""
