"""Settings, from LOGITD_* environment variables."""

import hashlib
import multiprocessing
import os
import tempfile
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from app.limits import MB
from app.options import Schema, parse

PREFIX = "LOGITD_"

Positive = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0)]
RootPath = Annotated[
    str,
    Field(pattern=r"^/?([A-Za-z0-9_.~%@-]+/?)*$"),
    AfterValidator(lambda path: f"/{path.strip('/')}".rstrip("/")),
]

WAITING_BODIES = 8
"""Room for the batches that run at once, a training, and a few that wait."""


class Settings(Schema):
    models_dir: Path = Path("models")
    """The registry's folder."""
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """The port to listen on."""
    root_path: RootPath = ""
    """The prefix under which a proxy serves the service, and which it strips."""
    workers: Positive = 1
    """How many processes answer requests."""
    api_key: SecretStr | None = None
    """The key that may do everything."""
    predict_key: SecretStr | None = None
    """A key that may only predict."""
    allow_anonymous: bool = False
    """With no key set, answer callers from other machines and through proxies too."""
    allowed_hosts: str | None = None
    """With no key set, the only dotted host names that callers may use, joined by commas."""
    max_body_mb: Positive = 1024
    """The largest body, after unpacking."""
    max_queued_jobs: Annotated[int, Field(ge=0)] = 32
    """How many trainings may wait for their turn."""
    max_memory_mb: Positive = 8192
    """The most memory that all the service's processes may take together."""
    max_waiting_mb: Positive | None = None
    """The most that uploads may hold until their work is done: eight times the largest body."""
    max_training_seconds: Seconds = 21_600
    """A longer training fails, and the queue moves on."""
    max_stall_seconds: Seconds = 60
    """An upload that sends nothing for this long gets 408."""
    memory_budget_mb: Annotated[int, Field(ge=0)] = 1024
    """`source` data up to this size as float64 is loaded once; more is streamed in each pass."""
    model_cache_mb: Positive = 256
    """How much each process keeps of loaded models."""
    data_dir: str | None = None
    """The only folder, or fsspec URL, that `source` may read."""
    dask_scheduler: str | None = None
    """Train `source` data on this Dask cluster."""

    @property
    def max_body(self) -> int:
        return self.max_body_mb * MB

    @property
    def max_waiting(self) -> int:
        return (self.max_waiting_mb or WAITING_BODIES * self.max_body_mb) * MB

    @property
    def max_memory(self) -> int:
        return self.max_memory_mb * MB


def from_environment() -> Settings:
    """An empty variable counts as unset."""
    values = {name: os.environ.get(PREFIX + name.upper()) for name in Settings.model_fields}
    return parse(Settings, {name: value for name, value in values.items() if value})


def shared_folder() -> Path:
    """Where the workers of one server keep their counts. They inherit its random `authkey`."""
    secret = hashlib.sha256(multiprocessing.current_process().authkey).hexdigest()
    folder = Path(tempfile.gettempdir()) / f"logitd-{secret[:24]}"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder
