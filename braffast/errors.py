"""The one exception that users see."""


class BraffastError(Exception):
    """A fault in the user's input or set-up. The message names the file, the cause and the fix."""
