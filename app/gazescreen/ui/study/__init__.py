"""The Study page, and the same as a PDF."""
