"""Dates as a trend and a place in the calendar."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import scale

from tests.support import by_term, converged, kinds, records, refused, saved


def visits(rows=600):
    random = np.random.default_rng(0)
    at = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 10**6, rows), "min")
    score = 2 * (at.day_of_week > 4) + (at.year - 2022) - (at.hour < 8) - 0.5
    return pd.DataFrame({"at": at, "y": (score + random.logistic(size=rows) > 0) * 1})


def spelt(frame, pattern="%Y-%m-%d %H:%M"):
    return records(frame.assign(at=frame["at"].dt.strftime(pattern)))


def expected(frame):
    at = frame["at"].dt
    cycles = [pd.get_dummies(own) for own in (at.month, at.day_of_week, at.hour)]
    design = np.column_stack([scale(frame["at"].astype("int64")), *cycles]).astype(float)
    return converged().fit(design, frame.y).predict_proba(design)


@pytest.mark.parametrize("pattern", ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M", "%m/%d/%y %I:%M %p"])
def test_the_spelling_is_learnt_once_and_iso_is_always_read(server, pattern):
    frame = visits()
    model = server.train(spelt(frame, pattern), target="y", dates=["at"])
    assert kinds(model) == {"at": "date"}
    assert by_term(model)["at=Sunday"] > 1
    doubtful = (frame["at"].dt.day <= 12).to_numpy()
    for rows in (spelt(frame[doubtful], pattern), spelt(frame[doubtful])):
        np.testing.assert_allclose(server.probabilities(rows), expected(frame)[doubtful], atol=1e-5)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_zone_means_the_same_in_every_format(server, kind):
    frame = visits()
    zoned = frame.assign(at=frame["at"].dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata"))
    files = {"file": (f"visits.{kind}", saved(zoned, kind))}
    assert server.http.post("/train?target=y&dates=at&promote=true", files=files).is_success
    np.testing.assert_allclose(server.probabilities(spelt(frame)), expected(frame), atol=1e-5)


def test_days_as_numbers_have_only_the_parts_that_vary(server):
    days = pd.date_range("2024-03-01", periods=28).repeat(4)
    labels, found = np.arange(112) % 3 == 0, []
    for numbers in (days.strftime("%Y%m%d").astype(int), (days - pd.Timestamp("1899-12-30")).days):
        rows = records(pd.DataFrame({"day": numbers, "y": labels}))
        found.append(by_term(server.train(rows, target="y", dates=["day"])))
    assert list(found[0])[1:3] == ["day=trend per year", "day=Tuesday"]
    assert len(found[0]) == 8
    assert found[1] == pytest.approx(found[0])


def test_the_trend_is_per_year_and_has_a_standard_error(server):
    frame = visits(3_000)
    frame["y"] = (frame["at"] - frame["at"].min()).dt.days / 365.25 * 2 - 2
    frame["y"] = (frame.y + np.random.default_rng(1).logistic(size=3_000) > 0) * 1
    model = server.train(spelt(frame), target="y", dates=["at"], regularization=0)
    error = by_term(model, "std_error")["at=trend per year"]
    assert error < 0.2
    assert by_term(model)["at=trend per year"] == pytest.approx(2, abs=3 * error)


def test_what_cannot_be_read_is_named(server):
    frame = visits()
    unused = server.train(spelt(frame), target="y")
    assert "`dates`" in next(note["message"] for note in unused["notes"] if note["column"] == "at")
    body = {"target": "y", "dates": ["at"], "promote": True}
    body["features"] = spelt(frame[frame["at"].dt.day <= 12], "%d/%m/%Y")
    refused(server.http.post("/train", json=body), "ambiguous_date", "at", "date_format")
    assert server.http.post("/train", json=body | {"date_format": "%d/%m/%Y"}).is_success
    rows = [{"at": "03/04/2022"}, {"at": "soon"}]
    refused(server.http.post("/predict", json=rows), "not_a_date", "Row 2", "soon")
    body["features"] = spelt(frame, "%d/%m/%Y")
    body["features"][4]["at"] = "31/02/2022"
    refused(server.http.post("/train", json=body), "not_a_date", "Row 5", "at")
