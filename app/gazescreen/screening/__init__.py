"""From fixations to a result: encoders, models and gates."""
