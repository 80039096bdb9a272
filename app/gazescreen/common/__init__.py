"""Errors, arrays, files, records and tables, for every other package."""
