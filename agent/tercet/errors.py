"""The one kind of error that reaches a user."""


class TercetError(Exception):
    """A failure whose message is one line that names the cause; commands print it and exit 2."""
