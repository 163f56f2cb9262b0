import numpy as np
import pytest
from scipy import special
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from app.core.blocks import Rows
from app.core.sources import total
from app.core.validation.metrics import Judging, tally
from app.model.quality import summarise


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_metrics_merged_over_blocks_match_scikit_learn(seed, classes, exact):
    random, rows = np.random.default_rng(seed), 3_000
    scores = random.normal(0, 2, (classes, rows)).round(1 if classes == 2 else 12)  # with ties
    y, weights = (
        (scores + random.gumbel(size=scores.shape)).argmax(axis=0),
        random.uniform(0.1, 3, rows),
    )
    if classes == 2:
        scores = (scores[1:] - scores[:1]).round(1)
        p = special.expit(scores[0])
        predicted, average, truth = (p >= 0.3).astype(int), "binary", y
    else:
        p = special.softmax(scores, axis=0).T
        predicted, average, truth = p.argmax(axis=1), "macro", np.eye(classes)[y]
    shares = np.full(classes, 1 / classes)
    judging = Judging(0.3 if classes == 2 else None, False, shares, rows if exact else 10**6)
    runs = np.array_split(np.arange(rows), 4)
    tallies = (tally(scores[:, r], Rows(y[r], weights[r]), judging) for r in runs)
    ours, _ = summarise(total(tallies), judging)

    w = {"sample_weight": weights}
    assert ours.accuracy == pytest.approx(sk.accuracy_score(y, predicted, **w))
    assert ours.log_loss == pytest.approx(sk.log_loss(y, p, **w))
    assert ours.brier_score == pytest.approx(sk.brier_score_loss(y, p, **w))
    expected = sk.precision_recall_fscore_support(y, predicted, average=average, **w)[:3]
    assert (ours.precision, ours.recall, ours.f1) == pytest.approx(expected)
    np.testing.assert_allclose(ours.confusion_matrix, sk.confusion_matrix(y, predicted, **w))
    close = 1e-12 if exact else 1e-4
    assert ours.roc_auc == pytest.approx(sk.roc_auc_score(truth, p, **w), abs=close)
    assert ours.average_precision == pytest.approx(
        sk.average_precision_score(truth, p, **w), abs=close
    )


def test_curves_match_scikit_learn():
    random = np.random.default_rng(0)
    scores = random.normal(0, 2, (1, 2_000))
    p, y = special.expit(scores[0]), (scores[0] + random.logistic(size=2_000) > 0).astype(int)
    judging = Judging(0.5, False, np.array([0.5, 0.5]), 2_000)
    _, curves = summarise(tally(scores, Rows(y, np.ones(2_000)), judging), judging)
    observed, predicted = calibration_curve(y, p, n_bins=10, strategy="quantile")
    np.testing.assert_allclose([b.observed for b in curves.calibration], observed)
    np.testing.assert_allclose([b.predicted for b in curves.calibration], predicted)
    for row in curves.thresholds:
        assert row.confusion_matrix == sk.confusion_matrix(y, p >= row.threshold).tolist()
    on_curve = set(zip(*np.round(sk.roc_curve(y, p, drop_intermediate=False)[:2], 5), strict=True))
    assert {(0, 0), (1, 1)} <= set(curves.roc[0]) <= on_curve
