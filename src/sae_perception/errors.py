"""The errors that a user can act on. Each message is one line that names the cause."""


class UserFacingError(Exception):
    """Base of all errors that are shown without a traceback."""

    exit_status = 3


class InputError(UserFacingError):
    """An argument, file or setting is wrong."""

    exit_status = 2


class SetupError(UserFacingError):
    """A program, library or download that the job needs is missing."""


class ModelError(UserFacingError):
    """A model gave an output that cannot be trusted, such as NaN."""


def first_line(error: BaseException) -> str:
    """Shorten a library's error to what fits in one of our messages."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
