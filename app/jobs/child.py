"""The loop of a helper process: receive a call, make it, send back what came of it."""

import os
import pickle
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from app.disk import storage_error
from app.errors import LogitdError, unexpected
from app.memory import settle_memory

SIZE_BYTES = 8
MOST_FILES = 2


def frame(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(SIZE_BYTES) + data


def main(descriptor: int, prepare: Callable[[], None]) -> None:
    # The server decides when this ends, so that a signal to the group lets requests finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_the_server, daemon=True).start()
    prepare()
    settle_memory()
    with socket.socket(fileno=descriptor) as channel, suppress(OSError, EOFError):
        while True:
            _serve(channel)
    os._exit(0)


def _serve(channel: socket.socket) -> None:
    _, files, _, _ = socket.recv_fds(channel, 1, MOST_FILES)
    with channel.makefile("rb") as stream:
        size = int.from_bytes(stream.read(SIZE_BYTES))
        work = pickle.loads(stream.read(size))  # noqa: S301 - from the server
    channel.sendall(b".")  # from here on, the call may have had effects
    outcome = _outcome(work, files)
    for file in files:
        os.close(file)
    channel.sendall(frame(outcome))


def _outcome(work: Callable[..., Any], files: list[int]) -> object:
    try:
        return work(*files)
    except LogitdError as error:
        return error.with_traceback(None)
    except OSError as error:
        return storage_error(error)
    except Exception as error:
        return unexpected(error)


def _exit_with_the_server() -> None:
    os.read(0, 1)  # nothing is ever written; this returns when the server's end closes
    os._exit(0)
