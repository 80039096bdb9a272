"""Running a session: its steps, its timing and its recorder."""
