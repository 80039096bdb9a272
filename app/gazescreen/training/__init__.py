"""Fitting, cross-validating and exporting models. Needs the `train` extra."""
