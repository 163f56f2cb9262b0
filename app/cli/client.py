"""Calls to a running service, with files streamed both ways."""

import io
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import httpx

from app.errors import LogitdError

CHUNK = 1 << 18

OnProgress = Callable[[float], None]


class Client:
    def __init__(self, url: str, key: str | None) -> None:
        self.url = url if "://" in url else f"http://{url}"
        self.headers = {b"Authorization": f"Bearer {key.strip()}".encode()} if key else {}

    def call(self, method: str, path: str, **request: Any) -> Any:
        with self.stream(method, path, **request) as response:
            return parse(response)

    @contextmanager
    def stream(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        timeout, secure = httpx.Timeout(None, connect=10), self.url.startswith("https")
        try:
            # Loading certificates takes longer than most calls, and plain HTTP has no use for them.
            with (
                httpx.Client(
                    base_url=self.url, headers=self.headers, timeout=timeout, verify=secure
                ) as http,
                http.stream(method, path, **request) as response,
            ):
                if not response.is_success:
                    error = parse(response)
                    raise LogitdError(
                        str(error.get("code")), str(error.get("detail", response.status_code))
                    )
                yield response
        except (httpx.TransportError, httpx.InvalidURL) as error:
            detail = f"No answer from {self.url}: {error}. Run `logitd serve`, or set --url."
            raise LogitdError("no_answer", detail) from None


def parse(response: httpx.Response) -> dict[str, Any]:
    response.read()
    try:
        return dict(response.json())
    except (ValueError, TypeError):
        detail = f"The answer, {response.status_code}, is not from logitd. Check --url."
        raise LogitdError("no_answer", detail) from None


@contextmanager
def upload(
    name: str, options: Mapping[str, Any], on_progress: OnProgress, accept: str = "application/json"
) -> Iterator[dict[str, Any]]:
    """The parts of a request that sends this file. The service tells its kind from its bytes."""
    is_json = name.lower().removesuffix(".gz").endswith(".json")
    if name == "-" and isinstance(sys.stdin.buffer, io.BufferedReader):
        is_json = sys.stdin.buffer.peek().lstrip().startswith(b"{")
    headers = {"Content-Type": "application/json" if is_json else "text/csv", "Accept": accept}
    with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
        size = Path(name).stat().st_size if Path(name).is_file() else 0
        if size:
            headers["Content-Length"] = str(size)
        yield {"params": options, "headers": headers, "content": _chunks(file, size, on_progress)}


def _chunks(file: IO[bytes], size: int, on_progress: OnProgress) -> Iterator[bytes]:
    while chunk := file.read(CHUNK):
        yield chunk
        if size:
            on_progress(file.tell() / size)
