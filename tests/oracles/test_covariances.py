import numpy as np
import pytest

import olskit as ok
from tests.oracles.stored import close, each_case, rows_of, table

pytestmark = pytest.mark.filterwarnings("ignore:.*two-way variance is negative")


@each_case("covariances")
def test_covariance_is_that_of_sandwich_or_estimatr(case):
    fit = ok.ols(case["formula"], rows_of(case), **{"vcov": "CR1"} | case["options"])
    expected = np.array(case["cov"])
    negative = expected.diagonal() < 0
    expected[negative] = expected[:, negative] = np.nan
    close(fit.coef, case["coef"])
    close(fit.cov, expected)
    close(fit.p, case["p"])
    if "bounds" in case:
        close(fit.conf_int(0.9)["lower", "upper"], case["bounds"])
    if "f_stat" in case:
        close([fit.f_stat, fit.f_p], [case["f_stat"], case["f_p"]])
    if "sum_p" in case:
        close(fit.test("x + z = 0").p, case["sum_p"])


@each_case("covariances")
def test_with_vcov_gives_what_fitting_with_it_gives(case):
    options = {"vcov": "CR1"} | case["options"]
    plain = ok.ols(case["formula"], rows_of(case), weights=options.pop("weights", None))
    close(plain.with_vcov(**options).p, case["p"])


@pytest.mark.parametrize(
    ("options", "published"),
    [
        ({"vcov": "classical"}, [0.0284, 0.0286]),
        ({"vcov": "HC1"}, [0.0284, 0.0284]),
        ({"cluster": "firm"}, [0.0670, 0.0506]),
        ({"cluster": "year"}, [0.0234, 0.0334]),
        ({"cluster": ["firm", "year"]}, [0.0651, 0.0536]),
    ],
)
def test_errors_round_to_petersens_table(options, published):
    fit = ok.ols("y ~ x", table("real/PetersenCL.csv"), **{"vcov": "CR1"} | options)
    assert np.round(fit.se, 4).tolist() == published
