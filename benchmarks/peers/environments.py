"""An environment for each peer, made on first use."""

import os
import subprocess
import venv
from pathlib import Path

from tests.support import ROOT

FOLDER = Path(os.environ.get("LOGITD_PEERS_DIR", ROOT / ".peers"))
PROGRAMS = Path(__file__).parent
PACKAGES = {
    "mlserver": ["mlserver", "mlserver-sklearn"],
    "kserve": ["kserve", "scikit-learn", "pandas"],
    "bentoml": ["bentoml", "scikit-learn", "pandas", "uvloop", "httptools"],
    "triton": ["tritonclient[http]"],
    "torch": ["torch==2.13.0", "numpy"],
    "spark": ["pyspark", "numpy"],
}


def program(peer, name="python"):
    home = FOLDER / peer
    if not home.exists():
        venv.create(home, with_pip=True)
        subprocess.run([home / "bin" / "pip", "install", "-q", *PACKAGES[peer]], check=True)
    return str(home / "bin" / name)


def run(peer, script, *arguments):
    command = [program(peer), PROGRAMS / script, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-3_000:]
    return result.stdout.splitlines()[-1]
