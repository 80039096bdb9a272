"""The one kind of error that users see as a message rather than a traceback."""

from pathlib import Path


class InputError(Exception):
    """Something that the user supplied cannot be used. The text names the cause and the remedy."""


def explain(error: Exception) -> str:
    """One line for an `InputError` or an `OSError`."""
    if isinstance(error, OSError) and error.strerror:
        if not error.filename:
            return f"{error.strerror}."
        path = Path(str(error.filename))
        # Our own hidden scratch and lock files mean nothing to a user; their folder does.
        return f"{path.parent if path.name.startswith('.') else path}: {error.strerror}."
    return str(error)
