"""The one kind of error that users see as a message rather than a traceback."""


class InputError(Exception):
    """Something that the user supplied cannot be used. The text names the cause and the remedy."""


def explain(error: Exception) -> str:
    """One line for an `InputError` or an `OSError`."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
