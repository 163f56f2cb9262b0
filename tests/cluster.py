"""A Dask scheduler and workers as separate processes on loopback."""

import subprocess

from distributed import Client

from tests.server import PYTHON, free_port, wait_for

QUIET = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class LocalDask:
    def __init__(self, folder, workers=2, memory_limit="0"):
        self.folder, self.memory_limit, port = folder, memory_limit, free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start("dask_scheduler", "--port", str(port), *QUIET)
        self.workers = []
        self.add_workers(workers)

    def add_workers(self, count, **variables):
        own = ("--nthreads", "1", "--no-nanny", "--local-directory", self.folder, *QUIET)
        own += ("--memory-limit", self.memory_limit)
        self.workers += [
            self._start("dask_worker", self.address, *own, **variables) for _ in range(count)
        ]
        log = self.folder / "dask.log"
        wait_for(lambda: log.read_text().count("Registered to:") >= len(self.workers))

    def client(self):
        return Client(self.address, timeout=60, set_as_default=False)

    def _start(self, program, *arguments, **variables):
        with (self.folder / "dask.log").open("ab") as log:
            command = [
                "env",
                "OPENBLAS_NUM_THREADS=1",
                *(f"{name}={value}" for name, value in variables.items()),
                PYTHON,
                "-m",
                f"distributed.cli.{program}",
            ]
            return subprocess.Popen([*command, *arguments], stdout=log, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()
