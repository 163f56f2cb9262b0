import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.core.blocks import Block
from app.core.sources import InMemory
from app.core.validation import splits

SIZES = st.lists(st.integers(1, 40) | st.just(9_000), min_size=2, max_size=4)


def ranked(sizes, piece, seed=0):
    labels = np.random.default_rng(1).permutation(np.repeat(range(len(sizes)), sizes))
    whole = Block(
        np.zeros((len(labels), 0)), np.zeros((0, len(labels)), int), labels, np.ones(len(labels))
    )
    blocks = [block._replace(seed=i) for i, block in enumerate(whole.pieces(piece))]
    return splits.rank_rows(InMemory(blocks), len(sizes), seed)[0], labels


def held(source):
    return np.concatenate(list(source.each(lambda block: block.held)))


@given(SIZES, st.floats(0.01, 0.99))
def test_a_share_is_taken_by_class_and_never_loses_one(sizes, fraction):
    source, labels = ranked(sizes, 10**6)
    rows = held(splits.hold_out(source, splits.share(fraction)))
    counts = np.bincount(labels, rows)
    assert (counts < sizes).all()
    assert (np.abs(counts - fraction * np.array(sizes)) <= 1).all()
    cut_otherwise = ranked(sizes, max(sum(sizes) // 7, 1))[0]
    np.testing.assert_array_equal(
        held(splits.hold_out(cut_otherwise, splits.share(fraction))), rows
    )


@given(SIZES, st.integers(2, 7))
def test_folds_cover_each_row_once_and_never_touch_rows_held_out_before(sizes, count):
    source, labels = ranked(sizes, 5_000)
    outer = splits.hold_out(source, splits.share(0.2))
    rules = splits.folds(count, np.array(sizes), np.zeros(len(sizes), bool))
    inner = np.array([held(splits.hold_out(outer, rule)) for rule in rules])
    np.testing.assert_array_equal(inner.sum(axis=0), 1 - held(outer))
    assert np.ptp([np.bincount(labels, fold) for fold in inner], axis=0).max() <= 1


def test_the_seed_changes_the_split():
    first, second = (
        held(splits.hold_out(ranked([500, 500], 300, s)[0], splits.share(0.5))) for s in (0, 1)
    )
    assert 0.4 < (first == second).mean() < 0.6
