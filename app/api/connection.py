"""uvicorn's HTTP/1.1 connection, made to hold up against the clients and proxies that exist.

It declines offers to upgrade without losing the body, drops callers that stall, and lets a caller
who is still sending read an early answer.
"""

import asyncio
import resource
import time
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.errors import BusyError, LogitdError, StalledError

STALL_SECONDS = "logitd.stall_seconds"
"""The key of LOGITD_MAX_STALL_SECONDS in the app's lifespan state."""
REFUSAL = "logitd.refusal"
"""The key, in a request's scope, of the error that ends its upload."""

MOST_ARRIVING = 1_000
"""Requests that one worker has begun to receive."""
FILES_PER_UPLOAD = 4
"""Its socket, two temporary files, and one left for other work."""
MOST_OPEN_FILES = 10_240
"""The most that macOS grants."""
LINGER_SECONDS = 30
"""How long the rest of a refused body is read and dropped."""


class Connection(HttpToolsProtocol):
    arriving: ClassVar[dict["Connection", None]] = {}
    """Those that wait for more of a request, the longest silent first."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.patience: float = self.app_state[STALL_SECONDS]
        self.heard_at, self.lingering = time.monotonic(), False
        self.timer = self.loop.call_later(self.patience, self._check_silence)
        self._join_the_arriving()

    def connection_lost(self, exc: Exception | None) -> None:
        self.timer.cancel()
        self.arriving.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        self.heard_at = time.monotonic()
        self.arriving.pop(self, None)
        while data and not self.lingering:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as offer:
                if self.parser.get_method() == b"CONNECT":
                    return self.send_400_response("This is not a proxy.")
                data = self._head_without_upgrade() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
        if self._awaits_the_caller():
            self._join_the_arriving()
            if self.cycle and self.cycle.transport is self.transport:
                self.cycle.transport = _Lingering(self)  # type: ignore[assignment]
        return None

    def _should_upgrade(self) -> bool:
        """Holds back any request that offers one. The parser skips its body, so it is read anew."""
        return True

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])

    def _awaits_the_caller(self) -> bool:
        return not self.cycle or self.cycle.more_body or self.cycle.response_complete

    def _join_the_arriving(self) -> None:
        self.arriving[self] = None
        if len(self.arriving) > (most := _most_arriving()):
            detail = (
                f"More than {most:,} uploads are arriving, and this was the slowest. Try later."
            )
            next(iter(self.arriving))._drop(BusyError("too_many_uploads", detail))

    def _check_silence(self) -> None:
        if self.flow.read_paused or not self._awaits_the_caller():
            self.heard_at = time.monotonic()  # the silence is ours
        left = self.heard_at + self.patience - time.monotonic()
        if left <= 0:
            detail = (
                f"Nothing of the body arrived for {self.patience:g} seconds "
                "(LOGITD_MAX_STALL_SECONDS). Send it again."
            )
            self._drop(StalledError("upload_stalled", detail))
        self.timer = self.loop.call_later(left if left > 0 else self.patience, self._check_silence)

    def _drop(self, error: LogitdError) -> None:
        """A request that has reached the app is woken, to answer with the error and close."""
        self.arriving.pop(self, None)
        if self.cycle and not self.cycle.response_complete:
            self.cycle.scope[REFUSAL] = error  # type: ignore[literal-required]
            self.cycle.keep_alive = False
            self.cycle.message_event.set()
        else:
            self.transport.close()

    def finish(self) -> None:
        """Closing with bytes unread resets the connection, and the caller may lose the answer."""
        if not self.cycle.more_body or REFUSAL in self.cycle.scope or self.transport.is_closing():
            self.transport.close()
        else:
            self.lingering = True
            self.transport.write_eof()
            self.loop.call_later(LINGER_SECONDS, self.transport.close)


class _Lingering:
    """The transport as it is given to a request whose body is still on its way."""

    def __init__(self, connection: Connection) -> None:
        self.transport, self.close = connection.transport, connection.finish

    def __getattr__(self, name: str) -> Any:
        return getattr(self.transport, name)


@cache
def _most_arriving() -> int:
    """Raises the limit on open files, which is often 1,024 unless a process asks for more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (MOST_OPEN_FILES, hard):
        with suppress(ValueError, OSError):
            if soft < wanted <= MOST_OPEN_FILES:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                soft = wanted
    return min(MOST_ARRIVING, soft // FILES_PER_UPLOAD)
