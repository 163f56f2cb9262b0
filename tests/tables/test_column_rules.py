"""Counters, codes, dates and sentinels among columns of numbers, and their look-alikes."""

import numpy as np
import pandas as pd
import pytest

from tests.support import BASE_X, BASE_Y, kinds, notes, records, refused, saved
from tests.tables.exports import CLEAN, ROWS, assert_clean, in_every_format

COUNT = np.arange(1, ROWS + 1)
DAYS = pd.date_range("2023-01-09", periods=ROWS, freq="11D")
CODES = np.resize([30309, 60614, 94110, 10027], ROWS)


def with_first(name, values):
    return pd.concat([pd.Series(np.resize(values, ROWS), name=name), CLEAN], axis=1)


def kind_of(server, name, values, **options):
    return kinds(server.train(saved(with_first(name, values), "csv"), target="renewed", **options))[
        name
    ]


@pytest.mark.parametrize(
    "name",
    [
        *(
            "S.No",
            "sl_no",
            "Sr. No.",
            "No",
            "No.",
            "#",
            "Obs",
            "X",
            "编号",
            "序号",
            "Lfd. Nr.",
            "N°",
        ),
        *("№ п/п", "RowNumber", "Serial Number", "Lp.", "Nr", "_N_", "N° d'ordre", "번호", "Nro"),
    ],
)
def test_a_row_counter_is_not_used(server, name):
    model = assert_clean(server, saved(with_first(name, COUNT), "csv"))
    assert notes(model, "unused_column") == [name]


@in_every_format
def test_a_counter_in_any_place_and_order_or_begun_again(server, send):
    assert_clean(server, send(CLEAN.assign(No=COUNT[::-1], sl_no=[*range(1, 36), *range(1, 26)])))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, COUNT) for name in ("x", "dose", "week", "Woche", "week_no", "trial", "paid")),
        ("NO", COUNT**2),
        ("Obs", [3, 1, 4, 1, 5]),
        ("X", COUNT * 7),
        ("Number", [*range(1, 25), *range(1, 9), *[1, 1, 2] * 9, 1]),
        ("sales_to_date", 40_000 + COUNT),
        ("sales_per_day", 40_000 + COUNT),
        ("uv_index", [1, 2, 3]),
        ("lines_of_code", CODES),
        ("zip_income", CODES),
        ("visits_per_id", [1, 2, 3]),
        ("num_customers", CODES),
        ("has_id", [0, 1]),
        ("acid", [1, 2, 3]),
        ("Cd", [1, 2, 3]),
        ("code", [1.5, 2.25]),
        ("price", np.linspace(19_000_000, 21_000_000, ROWS).astype(int)),
        ("price", [200_001, 200_002, 200_003]),
        ("year", [1990, 2000, 2010]),
    ],
)
def test_a_column_that_only_looks_alike_stays_a_number(server, name, values):
    assert kind_of(server, name, values) == "number"


def test_x_is_a_feature_where_it_is_the_only_one_or_not_the_first(server):
    rows = [{"X": x, "unit": "mg"} for (x,) in BASE_X]
    assert kinds(server.train(rows, BASE_Y))["X"] == "number"
    assert kinds(server.train(records(CLEAN.assign(X=COUNT)), target="renewed"))["X"] == "number"


@in_every_format
def test_a_compact_date_is_a_date(server, send):
    assert_clean(server, send(CLEAN.assign(joined=DAYS.strftime("%Y%m%d").astype(int))))


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("a", "%Y%m%d%H%M%S"), ("a", "%d%m%Y"), ("a", "%m%d%Y"), ("a", "%Y%m"), ("Datum", "%y%m%d")],
)
def test_other_compact_dates(server, name, pattern):
    assert kind_of(server, name, DAYS.strftime(pattern)) == "unused"
    assert kind_of(server, name, DAYS.strftime(pattern), numeric=name) == "number"


@pytest.mark.parametrize(
    "name",
    [
        *("zip", "ZIP Code", "home_postcode", "PLZ", "Código postal", "CEP", "邮编", "store_id"),
        *("MGR_ID", "storeId", "storeid", "id_tienda", "ROLE_CODE", "branch no", "Kundennummer"),
        "cod_cliente",
    ],
)
def test_whole_numbers_named_as_codes_are_a_category(server, name):
    assert kind_of(server, name, CODES) == "category"


@in_every_format
def test_codes_score_alike_in_every_format(server, send):
    frame = CLEAN.assign(zip=CODES)
    assert_clean(server, send(frame), frame.assign(zip=list(map(str, CODES))))
    assert server.predict(send(frame))["notes"] == []
    assert kind_of(server, "zip", CODES, numeric="zip") == "number"


@pytest.mark.parametrize("spell", ["{}xx", "{}XX", "{}**", "1{}0s"])
def test_masked_codes_and_decades_are_a_category(server, spell):
    numbers = range(70, 100) if spell.endswith("s") else range(440, 470)
    assert kind_of(server, "area", [spell.format(n) for n in numbers]) == "category"


def test_seconds_are_no_decades(server):
    data = saved(with_first("wait", [f"{n}s" for n in range(10, 310, 10)]), "csv")
    refused(server.send("/train", data, target="renewed"), "not_a_number", "'10s'")


def with_spend(*values):
    frame = CLEAN.copy()
    frame.loc[5 : 4 + len(values), "spend"] = values
    return frame


@in_every_format
@pytest.mark.parametrize(
    "values", [[-999] * 3, [-999], [-99] * 2, [9999] * 2, [-999, -998, -998], [-999.9] * 2]
)
def test_a_sentinel_is_a_gap_in_training_and_scoring(server, send, values):
    marked, clean = with_spend(*values), with_spend(*[np.nan] * len(values))
    model = assert_clean(server, send(marked), clean)
    assert notes(model, "guessed_marker") == ["spend"]
    np.testing.assert_allclose(
        server.probabilities(send(marked)),
        server.probabilities(records(clean), model="clean"),
        atol=1e-6,
    )
    assert notes(server.predict([[values[0], 10, "team"]]), "missing_values") == []


@pytest.mark.parametrize(
    "values", [[9999], [99] * 3, [-1] * 9, [-99, -99, -40], [9999, 9999, 4000], [5000] * 3]
)
def test_an_amount_that_looks_like_a_sentinel_stays(server, values):
    frame = with_spend(*values)
    model = server.train(records(frame), target="renewed")
    assert model["features"][1]["mean"] == pytest.approx(frame.spend.mean())


def test_numeric_keeps_a_sentinel_and_a_positive_one_drops_no_row_unasked(server):
    frame = with_spend(9999, 9999)
    model = server.train(records(frame), target="renewed", numeric=["spend"])
    assert model["features"][1]["mean"] == pytest.approx(frame.spend.mean())
    options = {"target": "renewed", "regularization": 0}
    refused(
        server.send("/train", records(frame), **options),
        "ambiguous_marker",
        "spend=9999",
        "`numeric`",
    )
    told = server.train(records(frame), missing_values=["spend=9999"], **options)
    guessed = server.train(records(with_spend(-999, -999)), **options)
    assert told["training"]["rows"] == guessed["training"]["rows"] == ROWS - 2


@in_every_format
def test_a_marker_may_be_for_one_column(server, send):
    frame = with_spend(0, 0).assign(kids=COUNT % 3, renewed=(CLEAN.renewed == "yes") * 1)
    reply = server.send("/train", send(frame), target="renewed", missing_values=["0"])
    refused(reply, "ambiguous_marker", "spend=0", "renewed=0")
    clean = frame.replace({"spend": {0: np.nan}, "plan": {"plus": None}})
    assert_clean(server, send(frame), clean, missing_values=["Spend=0", "plan=plus"])
    np.testing.assert_allclose(
        server.probabilities([[30, 0, "plus", 0], [30, 9, "team", 2]], missing_values=["kids=2"]),
        server.probabilities([[30, None, None, 0], [30, 9, "team", None]]),
    )
    reply = server.send("/train", send(frame), target="renewed", missing_values=["spent=0"])
    refused(reply, "unknown_column", "'spent'")


@in_every_format
def test_a_lone_dot_is_a_gap(server, send):
    marked = CLEAN.astype(object)
    marked.iloc[[3, 4], 0] = marked.iloc[5, 2] = marked.iloc[[6, 7], 3] = "."
    assert_clean(server, send(marked), marked.where(marked != ".", None))


def test_a_dot_among_other_signs_is_a_level_or_a_class(server):
    frame = CLEAN.assign(plan=np.resize(list(".,;"), ROWS), renewed=np.resize(list(".,"), ROWS))
    model = server.train(records(frame), target="renewed")
    assert (model["features"][2]["levels"], model["training"]["rows"]) == ([",", ".", ";"], ROWS)
    model = server.train(
        records(frame.assign(renewed=CLEAN.renewed)), target="renewed", promote=True
    )
    assert server.predict([[30, 10, "."]])["notes"] == []


def test_true_and_yes_and_1_are_one_value(server):
    flags = COUNT % 2
    frame = CLEAN.assign(
        n=flags, b=COUNT % 3 > 0, w=np.where(COUNT % 5, "Ja", "Nein"), share=COUNT % 5 / 4
    )
    server.train(records(frame), target="renewed")

    def score(n, b, w):
        return server.predict([[30, 10, "team", n, b, w, 1]])

    assert score(True, "yes", True) == score("Yes", 1, "y") == score(1, True, "Ja")
    assert score(False, "no", 0) == score(0, False, "Nein") != score(1, True, "Ja")
    assert notes(score(1, "maybe", "Ja"), "unseen_level") == ["b"]
    refused(
        server.send("/predict", [[30, 10, "team", 1, True, "Ja", True]]), "not_a_number", "column_7"
    )


def test_a_number_far_outside_training_gets_a_note(server):
    server.train(records(CLEAN), target="renewed")
    reply = server.predict(records(CLEAN.assign(spend=CLEAN.spend * 100)))
    assert notes(reply, "out_of_range") == ["spend"]
    assert f"{ROWS} rows" in reply["notes"][0]["message"]
    assert server.predict([[95, 0, "team"], [10, 120, "team"]])["notes"] == []


def test_a_percent_sign_is_read_only_where_it_has_one_meaning(server):
    frame = CLEAN.assign(share=COUNT / 100, growth=[f"{3 * n}%" for n in COUNT])
    server.train(records(frame), target="renewed")
    assert server.predict([[30, 10, "team", "30%", "150%"]]) == server.predict(
        [[30, 10, "team", 0.3, 1.5]]
    )
    refused(server.send("/predict", [["30%", 10, "team", 0.3, 1]]), "ambiguous_number", "'30%'")
    mixed = frame.assign(growth=["30%", *COUNT[1:].tolist()])
    refused(server.send("/train", records(mixed), target="renewed"), "ambiguous_number", "Row 1,")


def test_a_spreadsheets_day_numbers_are_dates_under_such_a_name(server):
    assert kind_of(server, "Date joined", 45_000 + 7 * COUNT) == "unused"


def test_a_closing_full_stop_makes_no_level(server):
    dotted = CLEAN.assign(plan=[*(CLEAN.plan[:9] + "."), *CLEAN.plan[9:]])
    assert_clean(server, records(dotted))
    assert server.predict(records(dotted)) == server.predict(records(CLEAN))


def test_codes_are_levels_until_nearly_all_differ(server):
    assert kind_of(server, "store_id", 100 + COUNT % 45) == "category"
    assert kind_of(server, "store_id", 100 + COUNT % 58) == "unused"
