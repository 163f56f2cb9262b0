"""Other servers' own clients, unmodified, against /v2: python -m benchmarks.clients"""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import head, line
from benchmarks.peers.environments import run
from tests.server import Server
from tests.support import customers, problem, records

CLIENTS = ("triton binary", "triton json", "kserve binary", "kserve json", "mlserver")


def main():
    x, y = problem(100, 5, 3)
    head("client", "largest difference from /predict")
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        server.train(x, y, model="numbers")
        server.train(records(customers()), target="left", model="named")
        for client in CLIENTS:
            # Only MLServer's codec can send a gap in JSON, and only among numbers.
            named = records(customers(gaps=client == "mlserver").dropna(subset="city"))
            rows = {
                "numbers": x.tolist(),
                "named": {key: [row[key] for row in named] for key in named[0]},
            }
            (path := Path(folder) / "rows.json").write_text(json.dumps(rows))
            found = json.loads(
                run(client.split()[0], "clients.py", client, f"127.0.0.1:{server.port}", path)
            )
            if "labels" in found:
                assert found.pop("labels") == server.predict(named, model="named")["predictions"]
            data = {"numbers": x, "named": named}
            error = max(
                np.abs(server.probabilities(data[name], model=name) - found[name]).max()
                for name in found
            )
            assert error < 1e-12
            line(client, f"{error:.0e}")


if __name__ == "__main__":
    main()
