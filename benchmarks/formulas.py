"""A formula's whole table beside statsmodels: python -m benchmarks.formulas

Both start from a Parquet file and end with estimates, standard errors, Wald and likelihood-ratio
tests of each term, and marginal effects. logitd is called over HTTP, and also stores the model.
"""

import io
import tempfile
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

from benchmarks.common import best_time, head, line, mixed_frame, ms, times
from tests.server import Server
from tests.support import saved

FORMULAS = [
    "y ~ n2 + n3 + n4 + n5 + c1 + c2",
    "y ~ n2 * c1 + I(n3**2) + n4 + n5 * n6 + n7 + c3",
]


def with_statsmodels(data, formula):
    fit = smf.logit(formula, pd.read_parquet(io.BytesIO(data))).fit(disp=0)
    design, labels = fit.model.exog, fit.model.endog
    spec = getattr(fit.model.data, "model_spec", None) or fit.model.data.design_info
    terms = {name: set(name.split(":")) for name in spec.term_name_slices if name != "Intercept"}
    ratios = []
    for name, own in terms.items():
        if not any(own < other for other in terms.values()):
            kept = np.delete(np.arange(design.shape[1]), spec.term_name_slices[name])
            start = fit.params.to_numpy()[kept]
            without = sm.Logit(labels, design[:, kept], check_rank=False).fit(start, disp=0)
            ratios.append(2 * (fit.llf - without.llf))
    return (
        ratios,
        fit.bse,
        fit.conf_int(),
        fit.wald_test_terms(scalar=True),
        fit.get_margeff(dummy=True),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    frame = mixed_frame(200_000).assign(y=lambda rows: (rows.y == "yes") * 1)
    data = saved(frame, "parquet")
    head("200,000 rows", "logitd ms", "statsmodels ms", "ratio")
    with tempfile.TemporaryDirectory() as home, Server(home) as server:
        for formula in FORMULAS:
            own, model = best_time(
                lambda f=formula: server.train(data, formula=f, validation_fraction=0)
            )
            other, (ratios, *_) = best_time(lambda f=formula: with_statsmodels(data, f))
            found = [test["likelihood_ratio"] for test in model["tests"]]
            np.testing.assert_allclose(sorted(found), sorted(ratios), rtol=1e-5, atol=1e-5)
            line(f"`{formula}`", ms(own), ms(other), times(other / own))
