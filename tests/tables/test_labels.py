"""Labels as people write them."""

import numpy as np
import pytest

from tests.support import notes, records, refused
from tests.tables.exports import CLEAN, ROWS, assert_clean, in_every_format

RARE_FIRST = np.arange(ROWS) % 4 > 0


def labelled(rare, common):
    return records(CLEAN.assign(renewed=np.where(RARE_FIRST, common, rare)))


@in_every_format
def test_a_closing_full_stop_makes_no_class(server, send):
    dotted = CLEAN.assign(renewed=[*CLEAN.renewed[:9], *(CLEAN.renewed[9:] + ".")])
    assert "merged_labels" in notes(assert_clean(server, send(dotted)))
    losses = [
        server.send("/models/clean/evaluate", send(frame)).json()["log_loss"]
        for frame in (dotted, CLEAN)
    ]
    assert losses[0] == pytest.approx(losses[1])


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Sí", "Sí", "Si", "No"], ["No", "Sí"]),
        (["Não", "Nao", "Não", "Sim"], ["Não", "Sim"]),
        (["A", "A+", "A-"], ["A", "A+", "A-"]),
        (["мой", "мои", "1.a"], ["1.a", "мои", "мой"]),
        (["かき", "かぎ", "がき"], ["かき", "かぎ", "がき"]),
    ],
)
def test_accents_make_no_class_but_signs_and_other_letters_do(server, labels, classes):
    frame = CLEAN.assign(renewed=np.resize(labels, ROWS))
    assert server.train(records(frame), target="renewed")["classes"] == classes


def test_case_sensitive_keeps_every_spelling(server):
    frame = CLEAN.assign(renewed=np.resize(["ma", "má", "mà"], ROWS))
    assert len(server.train(records(frame), target="renewed", case_sensitive=True)["classes"]) == 3


@pytest.mark.parametrize(
    "pair",
    [
        *("Not renewed/Renewed", "notckd/ckd", "Não/Sim", "Nein/Ja", "f/t", "absent/present"),
        *("Rejected/Admitted", "Did not renew/Renewed", "non-smoker/smoker", "Inactive/Active"),
        *("No/Churned", "нет/да", "未续约/续约", "Non/Oui", "nicht bezahlt/bezahlt", "neg/pos"),
    ],
)
def test_the_affirmative_is_positive_though_it_is_commoner(server, pair):
    negative, positive = pair.split("/")
    assert (
        server.train(labelled(negative, positive), target="renewed")["positive_label"] == positive
    )


@pytest.mark.parametrize(
    "pair",
    [
        "bad/good",
        "default/paid",
        "f/m",
        "c/t",
        "female/male",
        "north/south",
        "NE/SW",
        "SE/NO",
    ],
)
def test_other_pairs_keep_the_rarer_positive(server, pair):
    rare, common = pair.split("/")
    assert server.train(labelled(rare, common), target="renewed")["positive_label"] == rare


def test_a_live_versions_positive_class_comes_before_those_words(server):
    server.train(labelled("Nein", "Ja"), target="renewed", positive_label="Nein")
    assert server.train(labelled("Nein", "Ja"), target="renewed")["positive_label"] == "Nein"


@pytest.mark.parametrize("rows", [50, 3_000])
@pytest.mark.parametrize("spell", [int, "C{}".format])
def test_a_target_that_differs_in_most_rows_is_refused(server, rows, spell):
    table = [{"x": n % 7, "customer": spell(n)} for n in range(rows)]
    refused(server.send("/train", table, target="customer"), "distinct_labels", "'customer'")


def test_many_small_classes_are_no_identifier(server):
    table = [{"x": n % 7, "y": n // 2} for n in range(ROWS)]
    assert len(server.train(table, target="y")["classes"]) == ROWS // 2
