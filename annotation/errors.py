"""Failures that a user can mend. Pages, API and commands show their message as it is."""


class InputError(Exception):
    """Bad input or a request that cannot be met. The message names the cause, and the file and line."""


class NotFound(InputError):
    """What was asked for does not exist, or is not the asker's."""


class Erased(Exception):
    """The worker's token has been erased, though a process may still remember it."""
