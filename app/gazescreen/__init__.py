"""Eye-tracking research aid for telling bipolar from unipolar depression."""

__version__ = "0.1.0"
