"""The one error that commands show without a traceback."""


class InputError(Exception):
    """The user's input is at fault. The message says where, what is wrong and what to do."""
