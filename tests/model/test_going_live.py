"""Which retrainings go live, and what a description leads with."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from app.model.promotion import Version, faults
from tests.support import customers, notes, records, train_here

FRAME = customers(1_500)
RANDOM = np.random.default_rng(0)
BROKEN = {
    "a tenth as much": FRAME.assign(left=RANDOM.permutation(FRAME.left)),
    "12 rows": FRAME[:12],
    "gives the label away": FRAME.assign(refund=(FRAME.left == "yes") * 9.5),
    "has the class 'maybe'": FRAME.assign(left=FRAME.left.where(FRAME.index > 20, "maybe")),
}


@pytest.mark.parametrize("why", BROKEN)
def test_a_broken_retraining_is_stored_but_not_live(server, why):
    server.train(records(FRAME), target="left")
    model = server.train(records(BROKEN[why]), target="left")
    (message,) = (note["message"] for note in model["notes"] if note["code"] == "not_promoted")
    assert (model["version"], model["live"], why in message) == (2, False, True)
    assert server.predict(records(FRAME[:1]))["version"] == 1
    assert server.train(records(BROKEN[why]), target="left", promote=True)["live"]


def test_a_lost_class_and_a_new_group_are_held_back_but_another_task_is_not(server):
    server.train(records(FRAME), target="plan")
    assert not server.train(records(FRAME[FRAME.plan != "plus"]), target="plan")["live"]
    assert server.train(records(FRAME[:12]), target="left")["live"]
    known = FRAME.assign(customer_id=[f"C{i % 50}" for i in range(len(FRAME))])
    assert server.train(records(known), target="left", categorical=["customer_id"])["live"]
    assert "not_promoted" in notes(server.train(records(known), target="left"))


def test_sound_retrainings_on_fresh_samples_go_live(real):
    held_back = trained = 0
    tables = [case for case in json.loads(real("expected.json")) if case["header"]]
    for case in [case for case in tables if case["rows"] > 300 and len(case["classes"]) < 9][:10]:
        frame = pd.read_csv(io.BytesIO(real(case["file"])), sep=None, engine="python")
        frame = frame.rename(columns=str.strip)[
            case["numbers"] + case["categories"] + [case["target"]]
        ]
        frame = frame.astype(object).where(frame.notna(), None)
        versions = []
        for seed in range(21):
            sample = frame.sample(min(len(frame) // 2, 600), random_state=seed)
            model, _, report, _ = train_here(sample, target=case["target"])
            versions.append(Version(model, report.metrics, report.notes))
        held_back += sum(map(bool, map(faults, versions, versions[1:])))
        trained += 20
    assert trained == 200 and held_back <= 2


@pytest.mark.parametrize("target", ["left", "plan"])
def test_drivers_are_the_mean_sizes_of_the_contributions(server, target):
    model = server.train(records(FRAME), target=target)
    reasons = server.predict(records(FRAME), explain=99)["explanations"]
    moves = pd.DataFrame(
        [{c["feature"]: c["contribution"] for c in r["contributions"]} for r in reasons]
    )
    expected = moves.abs().mean().sort_values(ascending=False)
    assert [driver["features"] for driver in model["drivers"]] == [[n] for n in expected.index]
    assert [driver["importance"] for driver in model["drivers"]] == pytest.approx(expected.tolist())
    assert model["target"] == target
    assert expected.index[0] in model["summary"]
    assert f"{model['metrics']['validation']['accuracy']:.1%}" in model["summary"]


def test_the_summary_ends_with_the_gravest_doubt(server):
    model = server.train(records(BROKEN["gives the label away"]), target="left")
    assert "'refund' alone tells the label" in model["summary"]
    noise = server.train(RANDOM.standard_normal((60, 20)), np.arange(60) % 2)
    assert "no_better_than_baseline" in notes(noise)
    assert "no better than guessing" in noise["summary"]
