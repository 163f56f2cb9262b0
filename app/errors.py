"""The named errors. Each layer raises these; only the HTTP layer turns them into statuses."""

import logging
import reprlib
import traceback
from collections.abc import Sequence
from typing import Any

MAX_ENTRIES = 20

Place = Sequence[str | int]


class LogitdError(Exception):
    """A failure that the caller can understand: a stable code, and the cause with its mend."""

    def __init__(self, code: str, detail: str, entries: Sequence[tuple[Place, str]] = ()) -> None:
        super().__init__(code, detail, entries[:MAX_ENTRIES])
        self.code = code
        self.detail = detail
        self.entries = entries[:MAX_ENTRIES]

    def as_dict(self) -> dict[str, Any]:
        entries = [{"loc": list(place), "msg": message} for place, message in self.entries]
        return {"code": self.code, "detail": self.detail, "errors": entries}


class BadInputError(LogitdError):
    """The input cannot be read or used."""


class UnauthorizedError(LogitdError):
    """The key is missing or wrong."""


class ForbiddenError(LogitdError):
    """This caller may not do that."""


class NotFoundError(LogitdError):
    """There is no such model, version or job."""


class StalledError(LogitdError):
    """The body stopped arriving."""


class ConflictError(LogitdError):
    """The call does not suit the present state."""


class TooLargeError(LogitdError):
    """The input is past a stated limit."""


class WrongTypeError(LogitdError):
    """The body's media type is not one that is read."""


class BusyError(LogitdError):
    """Too much is waiting already."""


class UnavailableError(LogitdError):
    """The service cannot do it now, through no fault of the caller."""


class InternalError(LogitdError):
    """A fault of ours."""


def no_rows_error() -> BadInputError:
    return BadInputError("no_rows", "The table has no rows.")


def unexpected(error: Exception) -> InternalError:
    """Logs the place and the type, but not the message, which may quote a caller's rows."""
    place = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("logitd").error("Unexpected %s at:\n%s", type(error).__name__, place)
    return InternalError("internal_error", "A fault in the service; its log has the place.")


def quote(value: object) -> str:
    """A short piece of input, safe to put in a message."""
    text = repr(value[:61]) if isinstance(value, str) else reprlib.repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def listing(values: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(quote, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
