"""This computer's set-up, and the checks of it."""
