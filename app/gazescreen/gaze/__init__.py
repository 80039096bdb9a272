"""Samples, fixations and data quality."""
