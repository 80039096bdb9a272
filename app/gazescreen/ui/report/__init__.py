"""A report, on screen and as a PDF."""
