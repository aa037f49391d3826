"""One error tree, arranged by what the caller does next.

Every message is written for the user: it names the cause and, where there is one, the fix. None holds a secret.
"""

from datetime import timedelta


class SellerflowError(Exception):
    """The root of every error that sellerflow raises on purpose."""


class BadInput(SellerflowError):
    """The user must correct a setting, an argument or a file. Commands exit 2."""


class SettingsError(BadInput):
    """The settings cannot be used. The message names the key."""


class BadBlock(SettingsError):
    """The settings in Prefect's blocks cannot be used."""


class WarehouseFailure(SellerflowError):
    """The database cannot be used. It is raised as `WarehouseUnavailable` or `WarehouseError`."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem}. {fix}" if fix else problem)
        self.problem = problem
        self.fix = fix


class Transient(SellerflowError):
    """Trying again later may work."""


class Throttled(Transient):
    """Amazon answered 429."""

    def __init__(self, message: str, retry_after: timedelta | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unreachable(Transient):
    """No connection was made, so the request had no effect."""


class AnswerLost(Transient):
    """The request was sent and no usable answer came (a 5xx included), so it may have had its effect."""


class ReportPending(Transient):
    """A report is still queued. Nothing is wrong, and a later attempt or run collects it."""


class WaitingForSlot(ReportPending):
    """A report is still in our own queue, because Amazon runs only one at a time."""


class ReportFailed(Transient):
    """Amazon could not produce a report, or no longer has it."""


class MalformedReport(Transient):
    """A download is damaged, or is not what was asked for."""


class WarehouseUnavailable(WarehouseFailure, Transient):
    """Postgres cannot be reached, does not answer, or refuses for a reason that can pass by itself."""


class Permanent(SellerflowError):
    """Trying again changes nothing until somebody acts."""


class AuthRejected(Permanent):
    """Amazon refuses the credentials."""


class Refused(Permanent):
    """Amazon refuses this request."""

    def __init__(self, message: str, status: int = 400, detail: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail


class EmptyReport(Permanent):
    """A report is empty for days on which the warehouse holds spend, so it is not loaded."""


class WarehouseError(WarehouseFailure, Permanent):
    """Postgres answers, but cannot be used as it is."""


def error_message(error: BaseException) -> str:
    """An error's message. Only ours are known to hold no secret, so for any other error this gives just the type."""
    return str(error) if isinstance(error, SellerflowError) else f"unexpected {type(error).__name__}"
