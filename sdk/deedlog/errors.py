"""Every error that Deedlog raises on purpose, named for its cause."""


class DeedlogError(Exception):
    """The base of every Deedlog error. The message says what was wrong, and what to do."""


class InvalidInput(DeedlogError, ValueError):
    """An event, file or request that does not have the form that it must have."""


class TooLarge(InvalidInput):
    """An event that is past a limit on its size."""


class VerificationFailed(DeedlogError):
    """Evidence that does not prove what it claims."""


class NotFound(DeedlogError, LookupError):
    """The episode, event or record that was asked for does not exist."""


class Refused(DeedlogError):
    """A well-formed request that the ledger will not carry out."""


class Unavailable(DeedlogError):
    """A service could not be reached, or did not answer in time. Trying again may help."""


class Misconfigured(DeedlogError):
    """A setting, folder or program that must be put right before Deedlog can run."""


# How an error crosses HTTP or the bus, and comes out as the same class on the other side.
_STATUS: dict[type[DeedlogError], int] = {
    InvalidInput: 400,
    Refused: 403,
    NotFound: 404,
    VerificationFailed: 409,
    Unavailable: 503,
}


def status_of(error: DeedlogError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 503)


def error_for(status: int, detail: str) -> DeedlogError:
    for kind, known in _STATUS.items():
        if status == known:
            return kind(detail)
    if status == 401:
        return Refused(detail)
    return Unavailable(detail) if status == 429 or status >= 500 else InvalidInput(detail)
