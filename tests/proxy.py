"""nginx on loopback in front of a server, set up as docs/operations.md says."""

import re
import shutil
import subprocess

from tests.conftest import need
from tests.server import answers, free_port, wait_for
from tests.support import ROOT

FRAME = """
daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; %s server { listen 127.0.0.1:%d; %s } }
"""


class Nginx:
    def __init__(self, folder, server, prefix=""):
        program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
        need(program, "nginx")
        manual, port = (ROOT / "docs" / "operations.md").read_text(), free_port()
        location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
        location = location.replace(":8000", f":{server.port}").replace("n /", f"n {prefix}/", 1)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (folder / "nginx.conf").write_text(FRAME % (temporary, port, location))
        self.process = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "log"])
        self.origin = f"http://127.0.0.1:{port}"
        self.url = self.origin + prefix
        wait_for(lambda: self.process.poll() is not None or answers(f"{self.url}/health"))
        assert self.process.poll() is None, (folder / "log").read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
