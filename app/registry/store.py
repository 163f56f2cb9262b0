"""The registry: a folder per model, with a file per version and one small file of state.

Replacing `state.json` is the only step that changes what exists or is live. Readers look at it on
every request and take no lock, so all processes see a change as soon as it is made.
"""

import os
import re
import secrets
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from app import disk
from app.errors import ConflictError, NotFoundError, UnavailableError, listing, quote
from app.model.fitted import Model
from app.options import MODEL_NAME
from app.registry import format as file_format
from app.registry.format import DamagedError, Stored

_NAME = re.compile(MODEL_NAME)
_VERSION_FILE = re.compile(r"v([1-9][0-9]{0,8})\.joblib")
_COARSEST_TICK_SECONDS = 2


class State(NamedTuple):
    id: str
    """Tells this folder from an earlier one of the same name."""
    last: int = 0
    """The highest number ever given, which outlives a deletion."""
    live: int = 0
    versions: tuple[int, ...] = ()
    updated_at: str = ""
    receipt: tuple[str, int] = ("", 0)
    """The last job that stored a version, and that version."""


class Loaded(NamedTuple):
    name: str
    version: int
    model: Model


class Registry:
    def __init__(self, folder: Path, cache_bytes: int) -> None:
        self.folder = folder.absolute()
        self._root = str(self.folder)
        self._room = cache_bytes
        self._states: dict[str, tuple[tuple[int, int], State]] = {}
        self._cache: OrderedDict[tuple[str, str, int], tuple[Loaded, int]] = OrderedDict()

    def states(self) -> Iterator[tuple[str, State]]:
        """Every model that has a version and whose state can be read."""
        for name in sorted(os.listdir(self.folder)) if self.folder.is_dir() else ():
            with suppress(NotFoundError, UnavailableError):
                yield name, self.state(name)

    def state(self, name: str) -> State:
        state = self._read_state(name)
        if state is None or not state.versions:
            raise _unknown_model(name)
        return state

    def resolve(self, name: str, version: int | None) -> tuple[State, int]:
        state = self.state(name)
        if version is not None and version not in state.versions:
            detail = (
                f"Model {quote(name)} has no version {version}; it has {listing(state.versions)}."
            )
            raise NotFoundError("unknown_version", detail)
        return state, version or state.live

    def load(self, name: str, version: int | None) -> Loaded:
        """For the one thread that scores in each process."""
        state, number = self.resolve(name, version)
        if cached := self._cache.get(key := (name, state.id, number)):
            self._cache.move_to_end(key)
            return cached[0]
        state, version, stored = self.read(name, version)
        loaded, size = Loaded(name, version, stored.model), stored.model.size
        self._room -= size
        while self._room < 0 and self._cache:
            self._room += self._cache.popitem(last=False)[1][1]
        self._cache[name, state.id, version] = loaded, size
        return loaded

    def read(self, name: str, version: int | None) -> tuple[State, int, Stored]:
        state, number = self.resolve(name, version)
        try:
            return state, number, file_format.load(self._path(name, number).read_bytes())
        except (DamagedError, OSError) as error:
            if self.state(name) != state:  # it was deleted just now
                return self.read(name, version)
            why = error.strerror if isinstance(error, OSError) else error
            detail = (
                f"Version {number} of {quote(name)} cannot be opened: {why}. Restore or delete it."
            )
            raise UnavailableError("damaged_model", detail) from None

    def add(self, name: str, stored: Stored, promote: bool, job: str = "") -> tuple[State, int]:
        data = file_format.dump(stored)
        disk.make_folder(self.folder / name)
        with self._changing(name) as state:
            version = state.last + 1
            live = version if promote or not state.live else state.live
            changed = state._replace(last=version, live=live, versions=(*state.versions, version))
            changed = changed._replace(receipt=(job, version)) if job else changed
            try:
                disk.write_atomically(self._path(name, version), data)
                return self._commit(name, changed), version
            except OSError:
                if (self._read_state(name) or state).last < version:
                    self._path(name, version).unlink(missing_ok=True)
                raise

    def has(self, name: str, version: int) -> bool:
        with suppress(NotFoundError, UnavailableError):
            return version in self.state(name).versions
        return False

    def stored_by(self, name: str, job: str) -> int | None:
        """The version that this job stored, until another job stores one."""
        with suppress(UnavailableError):
            if (state := self._read_state(name)) and state.receipt[0] == job:
                return state.receipt[1]
        return None

    def promote(self, name: str, version: int) -> tuple[State, int, Stored]:
        self.resolve(name, version)
        with self._changing(name) as state:
            stored = self.read(name, version)[2]  # a damaged version never goes live
            return self._commit(name, state._replace(live=version)), version, stored

    def delete(self, name: str, version: int | None = None) -> None:
        if self._read_state(name) is None:
            raise _unknown_model(name)
        with self._changing(name) as state:
            self._sweep(name, state)  # so that a deletion which a crash cut short can be repeated
            self.resolve(name, version)
            if version == state.live:
                detail = f"Version {version} is live. Promote another first, or delete the model."
                raise ConflictError("live_version", detail)
            kept = tuple(number for number in state.versions if version not in (None, number))
            changed = state._replace(versions=kept, live=state.live if kept else 0)
            self._sweep(name, self._commit(name, changed))

    @contextmanager
    def _changing(self, name: str) -> Iterator[State]:
        """Holds the model's lock. Whole versions that are newer than the state join it: after a
        crash nobody waits for them, but after an older state was restored they are not to be lost.
        """
        with disk.locked(self.folder / name / ".lock"):
            state, files = self._read_state(name), self._files(name)
            if state is None and files:
                raise _damaged_state(name)
            state = state or self._commit(name, State(secrets.token_hex(8)))
            newer = sorted(number for number in files if number > state.last)
            yield state._replace(last=max([state.last, *newer]), versions=(*state.versions, *newer))

    def _sweep(self, name: str, state: State) -> None:
        for number in self._files(name).difference(state.versions):
            self._path(name, number).unlink()

    def _files(self, name: str) -> set[int]:
        found = map(_VERSION_FILE.fullmatch, os.listdir(self.folder / name))
        return {int(match[1]) for match in found if match}

    def _commit(self, name: str, state: State) -> State:
        state = state._replace(updated_at=disk.now())
        disk.write_atomically(self.folder / name / "state.json", orjson.dumps(state._asdict()))
        return state

    def _path(self, name: str, version: int) -> Path:
        return self.folder / name / f"v{version}.joblib"

    def _read_state(self, name: str) -> State | None:
        if not _NAME.fullmatch(name):
            return None
        path = f"{self._root}/{name}/state.json"
        try:
            found = os.stat(path)
            seen, state = self._states.get(name, (None, None))
            if seen != (found.st_ino, found.st_mtime_ns):
                # A file so new could be replaced within the same tick of the file system's clock.
                settled = time.time() - found.st_mtime > _COARSEST_TICK_SECONDS
                with open(path, "rb", buffering=0) as file:
                    state = _parse_state(file.read())
                if settled:
                    self._states[name] = (found.st_ino, found.st_mtime_ns), state
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, TypeError, KeyError):
            raise _damaged_state(name) from None
        return state


def _parse_state(data: bytes) -> State:
    fields = orjson.loads(data)
    numbers = tuple(map(int, fields["versions"]))
    last, live = int(fields["last"]), int(fields["live"])
    job, version = fields.get("receipt", ("", 0))
    return State(str(fields["id"]), last, live, numbers, fields["updated_at"], (job, version))


def _unknown_model(name: str) -> NotFoundError:
    mend = "Train it first, or list the models to see their names."
    return NotFoundError("unknown_model", f"There is no model {quote(name)}. {mend}")


def _damaged_state(name: str) -> UnavailableError:
    detail = f"The state.json of {quote(name)} is lost or damaged. Restore it from a back-up."
    return UnavailableError("damaged_model", detail)
