"""Texts, dates and large categories give one model, whether posted, read or on a cluster."""

import numpy as np
import pandas as pd

from tests.cluster import LocalDask
from tests.server import Server
from tests.support import records, saved
from tests.terms.test_text import reviews


def test_every_placement_gives_the_same_model(server, tmp_path):
    random, frame = np.random.default_rng(0), reviews(900)
    frame["shop"] = [f"s{n}" for n in random.integers(120, size=900)]
    frame["plan"] = random.choice(["basic", "plus"], 900)
    frame["on"] = pd.date_range("2023-01-01", periods=900, freq="29h").astype(str)
    (folder := tmp_path / "parts").mkdir()
    for part in range(2):
        frame[450 * part : 450 * (part + 1)].to_parquet(folder / f"{part}.parquet", index=False)
    options = {"target": "y", "text": ["review"], "dates": ["on"], "promote": True}
    options |= {"regularization": 0.5, "validation_fraction": 0.2}
    server.train(saved(frame, "csv"), **options)
    expected = server.probabilities(records(frame))
    with (
        LocalDask(tmp_path, workers=1) as dask,
        Server(tmp_path / "a", data_dir=folder, dask_scheduler=dask.address) as spread,
        Server(tmp_path / "b", data_dir=folder) as reader,
    ):
        for own in (spread, reader):
            own.train(source=".", **options)
            np.testing.assert_allclose(own.probabilities(records(frame)), expected, atol=1e-4)
