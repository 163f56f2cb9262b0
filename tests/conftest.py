import os
import shutil

import pytest
from hypothesis import settings

from tests.server import Server
from tests.support import REAL_DATA

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def need(present, what):
    """What is optional on a developer's machine is required in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def _server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def server(_server):
    """One shared process, with no models; a test fails if it makes the process log a complaint."""
    logged = _server.log.stat().st_size
    yield _server
    for folder in _server.models.glob("[!.]*"):
        shutil.rmtree(folder)
    log = _server.log.read_bytes()[logged:].decode()
    assert not any(word in log for word in ("Warning", "Unexpected", "Traceback")), log


@pytest.fixture
def real():
    """Reads one of the public tables that are kept outside the repository."""
    need(REAL_DATA.is_dir(), "the public tables in LOGITD_TEST_DATA")
    return lambda name: (REAL_DATA / name).read_bytes()
