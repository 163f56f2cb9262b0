"""A Dask scheduler and workers as separate processes on loopback."""

import subprocess
import sys

from distributed import Client

from tests.server import free_port


class LocalDask:
    def __init__(self, folder):
        self.folder, port = folder, free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        quiet = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        self.scheduler = self._start("dask_scheduler", "--port", str(port), *quiet)
        own = ("--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--local-directory", folder)
        self.workers = [self._start("dask_worker", self.address, *own, *quiet) for _ in range(2)]
        with Client(self.address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(len(self.workers), timeout=60)

    def _start(self, program, *arguments):
        with (self.folder / "dask.log").open("ab") as log:
            command = [
                "env",
                "OPENBLAS_NUM_THREADS=1",
                sys.executable,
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
