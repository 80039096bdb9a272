"""The session: what it holds, its file and journal, and its gaze slide by slide."""
