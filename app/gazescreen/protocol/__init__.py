"""What the patient is shown, and where."""
