"""Painting slides and gaze, for the patient, the operator, replay and the report alike."""
