"""The windows, and the painter of the PDF."""
