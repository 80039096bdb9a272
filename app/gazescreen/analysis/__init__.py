"""From a stored session to each slide's fixations."""
