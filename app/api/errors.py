"""The one place where errors become statuses and take their shape."""

import logging
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from app import errors
from app.disk import storage_error
from app.error_schema import Error
from app.errors import LogitdError
from app.service.json_reply import dumps

log = logging.getLogger("logitd")

STATUSES: dict[type[LogitdError], int] = {
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.StalledError: 408,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.WrongTypeError: 415,
    errors.BadInputError: 422,
    errors.BusyError: 429,
    errors.InternalError: 500,
    errors.UnavailableError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}


def documented(
    *statuses: int, schema: Any = Error, gives: str | None = None
) -> dict[int | str, Any]:
    """OpenAPI's entries for these errors and any guarded route's. `gives` is a 200's type."""
    known: dict[int | str, Any] = {200: {"content": {gives: {}}}} if gives else {}
    known[400] = {"description": "Not HTTP, or a URL over 64 kB.", "content": {"text/plain": {}}}
    uploads = (408, 429) if 413 in statuses else ()
    return known | {
        status: {"model": schema, "description": kind.__doc__}
        for kind, status in STATUSES.items()
        if status in (401, 403, 422, 503, *statuses, *uploads)
    }


def error_response(path: str, failure: Exception) -> Response:
    error = _named(failure)
    status = failure.status_code if isinstance(failure, HTTPException) else _status(error)
    headers = failure.headers if isinstance(failure, HTTPException) else _HEADERS.get(status)
    if status >= 500:
        log.error("%d %s: %s", status, error.code, error.detail)
    body = {"error": error.detail} if path.startswith("/v2") else error.as_dict()
    return Response(dumps(body), status, headers, "application/json")


async def handle(request: Request, failure: Exception) -> Response:
    """For the errors that FastAPI would otherwise answer in its own shape."""
    return error_response(request.scope["logitd.path"], failure)


def _status(error: LogitdError) -> int:
    return next(status for kind, status in STATUSES.items() if isinstance(error, kind))


def _named(failure: Exception) -> LogitdError:
    if isinstance(failure, LogitdError):
        return failure
    if isinstance(failure, RequestValidationError):
        entries = [(problem["loc"][1:], problem["msg"]) for problem in failure.errors()]
        detail = f"`{entries[0][0][0]}`: {entries[0][1]}."
        return errors.BadInputError("invalid_option", detail, entries)
    if isinstance(failure, HTTPException):
        code = "wrong_method" if failure.status_code == 405 else "unknown_route"
        return errors.NotFoundError(code, f"{failure.detail}. /docs lists the routes.")
    if isinstance(failure, OSError):
        return storage_error(failure)
    return errors.unexpected(failure)
