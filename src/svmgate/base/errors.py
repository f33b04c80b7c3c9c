"""The failures a user can meet. Each message is one sentence that names the cause."""


class SvmgateError(Exception):
    """Base of every failure that the command line reports without a traceback."""

    exit_status = 1


class BadInput(SvmgateError, ValueError):
    """A file, an array or an option cannot be used."""

    exit_status = 2


class CheckFailed(SvmgateError):
    """A comparison, a proof or an outside tool failed."""


class DoesNotFit(CheckFailed):
    """The design needs more than the device or the budget has."""
