"""The error that commands show as a message, without a traceback."""


class UserError(ValueError):
    """A problem that the user can fix. The message names the input, the problem and the remedy."""
