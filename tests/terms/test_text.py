"""Text columns, from the words that are found to the replies that name them."""

import csv
import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import log_loss

from app.errors import TooLargeError
from app.terms.text import PIECE_WEIGHT
from app.terms.words import words_of
from tests.server import expect
from tests.support import converged, kinds, notes, records, refused, saved, train_here

NEUTRAL = "the a parcel came today with box and my order was it for you shop item week"
CUES = {"bad": ["broken", "refund"], "good": ["lovely", "perfect"], "ask": ["when", "where"]}


def reviews(rows=300, classes=2, seed=0):
    random = np.random.default_rng(seed)
    labels = random.choice(list(CUES)[:classes], rows)
    texts = []
    for label in labels:
        meant = label if random.random() < 0.9 else random.choice(list(CUES))
        words = [*random.choice(NEUTRAL.split(), 6), random.choice(CUES[meant])]
        texts.append(" ".join(random.permutation(words)))
    return pd.DataFrame({"review": texts, "y": labels})


def route(server, model, query="", **options):
    path = f"/models/{model['model']}/versions/{model['version']}/coefficients{query}"
    return server.http.get(path, **options)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't PAY £5!", ["don", "'", "t", "pay", "£", "5", "!"]),
        ("Ｓtraße  cafe\u0301", ["strasse", "café"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("我要退款ok", ["我要", "要退", "退款", "ok"]),
        ("สวัสดี", ["สวัส", "วัสด", "ัสดี"]),
        (" \t\u200b", []),
    ],
)
def test_words_in_several_scripts(text, words):
    assert words_of(text) == words


def design_by_hand(texts, fitted):
    """The method as docs/text.md states it."""

    def pieces(word):
        edged = f" {word} "
        return {
            edged[i : i + n]
            for n in range(2, min(6, len(edged)))
            for i in range(len(edged) - n + 1)
        }

    def tokens(text):
        words = text.split()
        own = [{("word", w), *(("piece", p) for p in pieces(w))} for w in set(words)]
        return own + [{("pair", pair)} for pair in set(pairwise(words))]

    columns = sorted(
        {column for text in fitted for token in tokens(text) for column in token}, key=str
    )

    def matrices(some):
        return [
            np.array([[c in token for c in columns] for token in tokens(t)], float) for t in some
        ]

    counts = np.array([matrix.sum(axis=0) for matrix in matrices(fitted)])
    rarity = 1 + np.log((1 + len(fitted)) / (1 + np.minimum(counts.sum(axis=0), len(fitted))))
    weights = (
        rarity
        * ((counts > 0).sum(axis=0) > 1)
        * [PIECE_WEIGHT if k == "piece" else 1 for k, _ in columns]
    )
    return np.array(
        [(m * weights).sum(axis=0) / np.linalg.norm(m * weights) for m in matrices(texts)]
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_the_fit_is_the_optimum_of_the_stated_design(server, classes):
    frame, fresh = reviews(120, classes), ["a refunded box", "the lovelyish unheardof parcel"]
    frame.loc[0, "review"] += " zzyzx zzyzxy"
    server.train(records(frame), target="y", regularization=0.1)
    design = design_by_hand([*frame.review, *fresh], list(frame.review))
    peer = converged(C=10, solver="newton-cg").fit(design[:120], frame.y)
    found = server.probabilities([{"review": text} for text in [*frame.review, *fresh]])
    order = list(
        map(list(peer.classes_).index, server.http.get("/models/default").json()["classes"])
    )
    np.testing.assert_allclose(found, peer.predict_proba(design)[:, order], atol=1e-4)


def test_held_out_rows_lend_a_fit_neither_words_nor_weights():
    frame = reviews(150)
    frame["review"] += [f" code{number // 2}" for number in range(150)]
    frame["at"] = np.random.default_rng(0).permutation(150)
    trained = train_here(frame, time="at", validation_fraction=0.2, regularization=0.1)
    held = frame[frame["at"] >= 150 - trained.report.metrics.validation.rows]
    fitted = frame.drop(held.index)
    design = design_by_hand([*fitted.review, *held.review], list(fitted.review))
    peer = converged(C=10, solver="newton-cg").fit(design[: len(fitted)], fitted.y)
    loss = log_loss(held.y, peer.predict_proba(design[len(fitted) :]))
    assert trained.report.metrics.validation.log_loss == pytest.approx(loss, rel=0.01)


def test_a_table_of_text_needs_only_its_target(server):
    frame = reviews(400).assign(id=range(400))
    model = server.train(records(frame), target="y", positive_label="good")
    assert kinds(model) == {"review": "text", "id": "unused"}
    assert {"text_column", "regularization_chosen"} <= set(notes(model))
    assert model["metrics"]["validation"]["accuracy"] > 0.88
    assert len(model["coefficients"]) == 51
    assert {row["level"] for row in model["coefficients"][1:5]} == {*CUES["bad"], *CUES["good"]}

    rows = [{"review": text} for text in ("The box was BROKEN", "", None, "ǂǂ", 12)]
    reply = server.http.post("/predict?explain=1&scores=true", json=rows).json()
    reason = reply["explanations"][0]["contributions"][0]
    assert (reason["value"], reason["words"][0]["word"]) == ("The box was BROKEN", "broken")
    scores = np.ravel(reply["scores"])
    assert sum(w["contribution"] for w in reason["words"]) == pytest.approx(scores[0] - scores[1])
    assert scores[1:] == pytest.approx(model["coefficients"][0]["estimate"])
    assert 0.2 < special.expit(scores[1]) < 0.8


def test_text_without_spaces(server):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=200)
    filler = ["".join(random.choice(list("今天我们的东西已经到了还有这个"), 8)) for _ in labels]
    texts = [
        text[:4] + ("退款", "满意")[y] + text[4:] for text, y in zip(filler, labels, strict=True)
    ]
    model = server.train(records(pd.DataFrame({"t": texts, "y": labels})), target="y")
    assert model["metrics"]["validation"]["accuracy"] == 1
    assert {row["level"] for row in model["coefficients"][1:3]} == {"退款", "满意"}


def test_beside_other_columns_a_text_is_asked_for_and_gets_its_own_penalty(server):
    random = np.random.default_rng(0)
    frame = reviews(600).assign(x=random.normal(size=600))
    frame["y"] = (4 * frame.x + random.logistic(size=600) > 0) * 1
    plain = server.train(records(frame), target="y")
    assert "`text`" in next(n["message"] for n in plain["notes"] if n["column"] == "review")
    model = server.train(records(frame), target="y", text=["review"])
    used = model["training"]["options"]
    assert used["text_regularization"] > 10 * used["regularization"]
    losses = [own["metrics"]["validation"]["log_loss"] for own in (plain, model)]
    assert losses[1] < 1.02 * losses[0]
    again = {name: used[name] for name in ("regularization", "text_regularization", "text")}
    assert server.train(records(frame), target="y", **again)["training"]["log_likelihood"] == (
        pytest.approx(model["training"]["log_likelihood"], abs=1e-2)
    )


def test_nothing_that_one_row_alone_has_is_stored(server):
    frame = reviews(100)
    frame.loc[0, "review"] += " qzxjv qzxjv qzxjvk"
    frame.loc[1:2, "review"] += " wombat"
    model = server.train(records(frame), target="y", model="private")
    listed = route(server, model, headers={"Accept": "text/csv"}).text
    stored = next(server.models.glob("private/*.joblib")).read_bytes()
    assert "wombat" in listed
    assert b"wombat" in stored
    assert "qz" not in listed
    assert b"qzx" not in stored


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 1},
        {"multiclass": "ovr", "regularization": 0.1, "class_weight": "balanced"},
        {"flexible": True},
        {"solver": "sgd", "learning_rate": 2, "epochs": 20},
        {"group": "shop", "weight_column": "w", "weight_kind": "count"},
    ],
    ids=str,
)
def test_every_route_serves_two_texts_beside_other_columns(server, options):
    random = np.random.default_rng(1)
    frame = reviews(300, 3).assign(title=reviews(300, seed=5).review, x=random.normal(size=300))
    frame = frame.assign(shop=random.choice(list("abcdefgh"), 300), w=random.integers(1, 3, 300))
    frame["on"] = pd.date_range("2023-01-01", periods=300, freq="29h").astype(str)
    frame.loc[3, ["review", "on"]] = None
    given = {"text": ["review", "title"], "dates": ["on"], "validation_fraction": 0.3}
    model = server.train(records(frame), target="y", promote=True, **given, **options)
    assert model["metrics"]["validation"]["accuracy"] > 0.75
    assert model["drivers"][0]["term"] == "review"
    assert model["training"]["converged"] is not False

    reply = server.http.post("/predict?explain=9&scores=true", json=records(frame[:20])).json()
    for scores, own in zip(reply["scores"], reply["explanations"], strict=True):
        total = own["base"] + sum(reason["contribution"] for reason in own["contributions"])
        assert total == pytest.approx(max(scores))
    sent = {
        "content": saved(frame, "parquet"),
        "headers": {"Content-Type": "application/vnd.apache.parquet"},
    }
    loss = expect(server.http.post("/models/default/evaluate", **sent), 200)["log_loss"]
    if "weight_column" not in options:
        assert loss == pytest.approx(model["metrics"]["train"]["log_loss"])
    path = f"/models/default/versions/{model['version']}"
    effect = server.http.get(f"{path}/effects").json()["effects"][0]
    assert set(effect["values"][:3]) <= {word for own in CUES.values() for word in own}
    for plot in ("odds", "effect", "effect?term=on") if options in ({}, {"flexible": True}) else ():
        assert server.http.get(f"{path}/plots/{plot}").status_code == 200
    row = records(frame[:1].drop(columns=["y", "w", "x"]))[0]
    inputs = [{"name": k, "shape": [1], "datatype": "BYTES", "data": [v]} for k, v in row.items()]
    inputs += [
        {"name": k, "shape": [1], "datatype": "FP64", "data": [float(frame[k][0])]} for k in "wx"
    ]
    outputs = server.http.post("/v2/models/default/infer", json={"inputs": inputs}).json()[
        "outputs"
    ]
    assert any(o["data"] == pytest.approx(reply["probabilities"][0]) for o in outputs)


def test_the_route_has_every_coefficient_and_keeps_words_as_text(server):
    frame = reviews(100, 3).rename(columns={"review": "@note"})
    frame["@note"] += " =cmd"
    model = server.train(records(frame), target="y", regularization=1)
    rows, offset = [], 0
    while offset is not None:
        page = route(server, model, f"?offset={offset}&limit=300").json()
        rows, offset = rows + page["coefficients"], page["next_offset"]
    assert len(rows) == page["total"] > 600
    assert all(row in rows for row in model["coefficients"])
    assert route(server, model, "?feature=@note").json()["total"] == len(rows) - 2

    lines = list(
        csv.DictReader(io.StringIO(route(server, model, headers={"Accept": "text/csv"}).text))
    )
    assert [float(line["estimate"]) for line in lines] == [row["estimate"] for row in rows]
    assert list(lines[0]) == list(rows[0])
    assert "'= cmd" in {line["level"] for line in lines}
    assert not any(line[key].startswith(("=", "@")) for line in lines for key in ("term", "level"))
    refused(route(server, model, "?feature=other"), "unknown_column", "other")
    assert route(server, model, "?limit=0").status_code == 422


def test_limits_name_the_column(server):
    frame = reviews(50)
    frame.loc[7, "review"] = "long " * 200_001
    body = {"features": records(frame), "target": "y"}
    refused(server.http.post("/train", json=body), "text_too_long", "Row 8", "review")
    body = {"features": records(reviews(50)), "target": "y", "regularization": 0}
    refused(server.http.post("/train", json=body), "conflicting_options", "review")
    with pytest.raises(TooLargeError, match="review"):
        train_here(reviews(50), max_memory=50_000)


def test_texts_with_no_word_in_common_give_the_shares(server):
    rows = [{"t": chr(0x4E00 + number), "y": number % 4 == 0} for number in range(40)]
    server.train(rows, target="y", text=["t"], promote=True)
    assert server.probabilities([{"t": "x"}])[0, 1] == pytest.approx(0.25)


def test_spam(real):
    frame = pd.read_csv(io.BytesIO(real("sms.csv"))).rename(columns={"type": "y"})
    held = train_here(frame).report.metrics.validation
    assert held.log_loss < 0.06
    assert held.accuracy > 0.985
