"""What a `source` may name."""

from pathlib import PurePosixPath
from urllib.parse import unquote

from app.errors import ForbiddenError, quote


def check_source(data_dir: str | None, source: str) -> str:
    """The data folder, if the source's text stays inside it. Links are checked on listing."""
    if data_dir is None:
        raise ForbiddenError("source_forbidden", "`source` is off until LOGITD_DATA_DIR is set.")
    plain = unquote(source)
    path = PurePosixPath(plain)
    if (
        path.is_absolute()
        or ".." in path.parts
        or any(s in plain for s in ("://", "::", "\\", "\0"))
    ):
        raise outside_error(source)
    return data_dir


def outside_error(source: str) -> ForbiddenError:
    detail = (
        f"{quote(source)} leads outside LOGITD_DATA_DIR, the only place that `source` may read."
    )
    return ForbiddenError("source_forbidden", detail)
