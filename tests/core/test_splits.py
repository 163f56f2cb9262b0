import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from app.core.blocks import Block, Rows
from app.core.design import Design
from app.core.keys import mixed
from app.core.pieces import Dense
from app.core.sources import InMemory
from app.core.validation.splits import AtRandom, ByTime
from app.core.validation.units import number_groups, number_rows

SIZES = st.lists(st.integers(1, 40) | st.just(11_000), min_size=2, max_size=4)


def source_of(rows, chunk=10**6):
    whole = Block(Design(Dense.of(np.zeros((len(rows.labels), 0)))), rows)
    return InMemory(block._replace(seed=i) for i, block in enumerate(whole.chunks(chunk)))


def numbered(sizes, chunk, seed=0):
    labels = np.random.default_rng(1).permutation(np.repeat(range(len(sizes)), sizes))
    units = number_rows(source_of(Rows(labels, np.ones(len(labels))), chunk), len(sizes))
    return units.blocks, AtRandom(units.sizes, seed), labels


def held(split, source, field="held"):
    return np.concatenate(list(split.apply(source).each(lambda b: getattr(b.rows, field))))


@given(SIZES, st.floats(0.01, 0.99))
def test_a_share_is_taken_by_class_and_never_loses_one(sizes, fraction):
    source, splitter, labels = numbered(sizes, 10**6)
    rows = sum((held(split, source) for split in splitter.share(fraction)), np.zeros(len(labels)))
    counts = np.bincount(labels, rows)
    assert (counts < sizes).all()
    assert (np.abs(counts - fraction * np.array(sizes)) <= 1).all()
    cut_otherwise = numbered(sizes, max(sum(sizes) // 7, 1))[0]
    for split in splitter.share(fraction):
        np.testing.assert_array_equal(held(split, cut_otherwise), rows)


@given(SIZES, st.integers(2, 7))
def test_folds_cover_each_row_once_and_never_touch_rows_held_out_before(sizes, count):
    source, splitter, labels = numbered([size + 2 for size in sizes], 5_000)
    (outer,) = splitter.share(0.2)
    inner = np.array([held(split, outer.apply(source)) for split in outer.rest.folds(count)])
    np.testing.assert_array_equal(inner.sum(axis=0), 1 - held(outer, source))
    assert np.ptp([np.bincount(labels, fold) for fold in inner], axis=0).max() <= 1


def test_the_seed_changes_the_split():
    first, second = (
        held(splitter.share(0.5)[0], source)
        for source, splitter, _ in (numbered([500, 500], 300, seed) for seed in (0, 1))
    )
    assert 0.4 < (first == second).mean() < 0.6


def test_counts_are_drawn_as_their_rows_would_be():
    weights = np.array([40.0, 60, 7, 93])
    units = number_rows(source_of(Rows(np.array([0, 0, 1, 1]), weights), 2), 2, counts=True)
    draws = np.array(
        [held(AtRandom(units.sizes, s, True).share(0.2)[0], units.blocks) for s in range(400)]
    )
    np.testing.assert_array_equal(draws[:, :2].sum(axis=1), 20)
    expected = stats.hypergeom(100, 40, 20)
    assert draws[:, 0].mean() == pytest.approx(expected.mean(), abs=0.3)
    assert draws[:, 0].std() == pytest.approx(expected.std(), rel=0.15)
    (outer,) = AtRandom(units.sizes, 0, True).share(0.2)
    inner = sum(held(split, outer.apply(units.blocks)) for split in outer.rest.folds(5))
    np.testing.assert_array_equal(inner + held(outer, units.blocks), weights)


@given(st.integers(10, 60), st.integers(0, 99))
def test_a_group_stays_on_one_side_of_nested_splits(count, seed):
    random = np.random.default_rng(seed)
    groups, labels = random.integers(count, size=300), random.integers(3, size=300)
    rows = Rows(labels, np.ones(300), groups=mixed(groups.astype(np.uint64)))
    units, _ = number_groups(source_of(rows, 70), np.bincount(labels))
    (outer,) = AtRandom(units.sizes, seed).share(0.2)
    inner = [held(split, outer.apply(units.blocks)) for split in outer.rest.folds(3)]
    for side in (held(outer, units.blocks), *inner):
        assert side.any()
        assert not set(groups[side == 1]) & set(groups[side == 0])


@given(st.integers(8, 200), st.integers(0, 99))
def test_by_time_every_fitted_row_is_earlier_than_every_held_one(distinct, seed):
    times = np.random.default_rng(seed).integers(distinct, size=300).astype(float)
    source = source_of(Rows(np.arange(300) % 2, np.ones(300), times=times), 70)
    splitter = ByTime(np.sort(times), np.ones(300))
    (outer,) = splitter.share(0.2)
    assert times[held(outer, source) > 0].max() == times.max()
    nested = [(split, outer.apply(source)) for split in outer.rest.folds(3)]
    for split, rows in [*((s, source) for s in [outer, *splitter.folds(5)]), *nested]:
        assert times[held(split, rows, "weights") > 0].max() < times[held(split, rows) > 0].min()
