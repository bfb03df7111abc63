"""What people type from statsmodels, scikit-learn, R, fixest and Stata, and how olskit spells it.

A spelling gives the same model. Where olskit has none that does, the remark says what differs.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Habit:
    typed: str  # a pattern
    spelling: str | Callable[[re.Match[str]], str]  # \1 stands for the pattern's first group
    remark: str = ""


def _crossed(found: re.Match[str]) -> str:
    """In Stata's products a variable is a factor unless it has `c.`."""
    parts = [
        part[2:] if part.startswith("c.") else f"C({part.removeprefix('i.')})"
        for part in re.split("#+", found[0])
    ]
    if len(set(parts)) == 1 and not parts[0].startswith("C("):
        powers = [parts[0], *(f"I({parts[0]}^{k})" for k in range(2, len(parts) + 1))]
        return " + ".join(powers) if "##" in found[0] else powers[-1]
    return ("*" if "##" in found[0] else ":").join(parts)


_STATA = r"(?:[ic]\.)?\w+"
_TIMED = "It needs time=, and in a panel unit=."
_FITTED = "Leave out .fit(): an estimator fits at once, and takes options such as vcov= itself."
_FIXED = "That absorbs fixed effects, which is another model: olskit has no random effects."
_SCALED = "scikit-learn does not standardise: to match it, add standardize=False."

#: By where they are typed. The first that matches is the one.
HABITS = {
    "attribute": (
        Habit("params|coefficients|coefs|b", "fit.coef"),
        Habit("coef_", "fit.coef[1:]", "The first of fit.coef is the intercept, if there is one."),
        Habit("intercept_?", 'fit.coef["Intercept"]'),
        Habit("bse|std_errors|stderr", "fit.se"),
        Habit("tvalues|tstats?", "fit.t"),
        Habit("pvalues?|pvals?", "fit.p"),
        Habit("cov_params", "fit.cov"),
        Habit("cov_type", "fit.vcov"),
        Habit("confint", "fit.conf_int()"),
        Habit("coeftable|summary2", "fit.tidy()"),
        Habit("rsquared|r_squared", "fit.r2"),
        Habit("rsquared_adj|adj_r2", "fit.r2_adj"),
        Habit("rsquared_within", "fit.r2_within"),
        Habit("fvalue", "fit.f_stat"),
        Habit("f_pvalue", "fit.f_p"),
        Habit("llf|logLik", "fit.loglik"),
        Habit("ssr", "fit.rss"),
        Habit("centered_tss", "fit.tss"),
        Habit("mse_resid", "fit.sigma**2"),
        Habit("alpha_", "fit.alpha"),
        Habit("resids?", "fit.residuals"),
        Habit("fittedvalues|fitted_values", "fit.fitted"),
        Habit("feature_names_in_|exog_names", "fit.names"),
        Habit("[tf]_test|wald_test|lincom", 'fit.test("x = 0")'),
        Habit("nlcom", 'fit.estimate("1 / x")'),
        Habit("get_prediction", 'fit.predict(new, interval="prediction")'),
        Habit("get_influence", "fit.influence()"),
        Habit("get_robustcov_results", 'fit.with_vcov("HC1")'),
        Habit("get_margeff|margins", "fit.effects()"),
        Habit("fixef", "fit.fixed_effects()"),
        Habit("fit", "ok.ols(formula, data)", _FITTED),
    ),
    "attribute of several fits": (
        Habit("coefs?|params|coef_|se|bse|t|tvalues|p|pvalues|conf_int", "fits.tidy()"),
        Habit("r2|rsquared|r2_adj|nobs|sigma|aic|bic|loglik", "fits.glance()"),
    ),
    "keyword of a method": (
        Habit("alpha", "level=0.95", "That is the coverage, 1 - alpha."),
        Habit("newdata|exog|data|X", "fit.predict(new)"),
        Habit("type|which|linear", 'fit.predict(new, scale="link")', "The default is the mean."),
        Habit("se_fit|return_std", 'fit.predict(new, interval="confidence")'),
    ),
    "keyword of rolling": (
        Habit("min_periods|min_nobs", "min_rows=5"),
        Habit("by|groupby|group_by", 'unit="g"'),
        Habit("expanding", 'window="expanding"'),
    ),
    "estimator": (
        Habit("OLS|LinearRegression", "ok.ols(X, y)", "X comes first, and gains an intercept."),
        Habit("add_constant", "ok.ols(X, y)", "It adds the intercept itself."),
        Habit("lm|reg|regress", "ok.ols(formula, data)"),
        Habit("WLS|wls", 'ok.ols(formula, data, weights="w")'),
        Habit("feols|felm|areg|reghdfe|PanelOLS", 'ok.ols("y ~ x | g", data)'),
        Habit("ivreg|ivregress|IV2SLS", 'ok.iv("y ~ 1 | x ~ z", data)'),
        Habit("fepois|ppmlhdfe", 'ok.poisson("count ~ x | g", data)'),
        Habit("Logit", 'ok.logit("event ~ x", data)'),
        Habit("[Pp]robit", 'ok.glm("event ~ x", data, family="binomial", link="probit")'),
        Habit("nbreg|negativebinomial", 'ok.glm("count ~ x", data, family="negative_binomial")'),
        Habit("rlm|RLM", 'ok.robust(formula, data, method="huber")'),
        Habit("lmrob", "ok.robust(formula, data)"),
        Habit("rq|qreg|quantreg|QuantReg", "ok.quantile(formula, data, q=0.5)"),
        Habit("Ridge", "ok.ridge(X, y, alpha=1)", _SCALED),
        Habit("Lasso", "ok.lasso(X, y, alpha=1)", _SCALED),
        Habit("etable|esttab|stargazer|summary_col", "ok.compare(fit, other)"),
    ),
    "option": (
        Habit("cov_type|vce|se_type|se", 'vcov="HC1"', "Name the covariance that you want."),
        Habit("robust", 'vcov="HC1"', "That is Stata's. The default is robust too."),
        Habit("cov_kwds", 'cluster="g"', "For maxlags, give time= and lags=."),
        Habit("clusters|groups|cluster_by", 'cluster="g"'),
        Habit("maxlags", "lags=3", _TIMED),
        Habit("pw|pweights?", 'sampling_weights="w"'),
        Habit("fw|fweights?|freq_weights", 'freq="w"'),
        Habit(
            "aw|aweights?|var_weights|sample_weights?|weight",
            'weights="w"',
            "Those are precisions. Survey weights are sampling_weights=.",
        ),
        Habit("groupby|group_by|split", 'by="g"'),
        Habit("subset", 'where="x > 0"'),
        Habit("absorb|fixef|fe", '"y ~ x | g"', "Absorbed effects go in the formula."),
        Habit("offset", '"y ~ x + offset(z)"', "An offset goes in the formula."),
        Habit("exposure", '"y ~ x + offset(log(w))"', "An exposure goes in the formula."),
        Habit("fit_intercept|noconstant", '"y ~ 0 + x"', "With (X, y), pass intercept=False."),
        Habit("panel_id", 'unit="g", time="t"'),
        Habit(
            "family",
            'ok.glm("count ~ x", data, family="poisson")',
            "Only glm takes a family: give it yours.",
        ),
        Habit(
            "missing|na_action", "fit.dropped", "Incomplete rows are dropped, and counted there."
        ),
    ),
    "vcov": (
        Habit("(?i)robust|hetero|stata", 'vcov="HC1"', "The default is robust too."),
        Habit("(?i)white", 'vcov="HC0"'),
        Habit("(?i)unadjusted|standard|const|ols", 'vcov="classical"'),
        Habit("(?i)nw|newey.?(west)?", 'vcov="HAC", time="t", lags=3'),
        Habit("(?i)driscoll.?kraay|hac-groupsum", 'vcov="DK", time="t", unit="g", lags=3'),
        Habit("(?i)clustered", 'vcov="CR1", cluster="g"'),
        Habit("(?i)twoway", 'vcov="CR1", cluster=["g", "t"]'),
        Habit(r"\{'CRV([13])': '(\w+) *\+ *(\w+)'\}", r'vcov="CR\1", cluster=["\2", "\3"]'),
        Habit(r"\{'CRV([13])': '(\w+)'\}", r'vcov="CR\1", cluster="\2"'),
        Habit(r"(?:cluster *~?|~) *(\w+)", r'vcov="CR1", cluster="\1"'),
    ),
    "family": (
        Habit("(?i)gaussian|normal", "ok.ols(formula, data)"),
        Habit("logit|logistic|bernoulli", 'family="binomial"'),
        Habit("probit", 'family="binomial", link="probit"'),
        Habit(
            "quasi(poisson|binomial)", r'family="\1"', "Its default errors allow any dispersion."
        ),
        Habit("(?i)nb2?|negbin|negative.?binomial", 'family="negative_binomial"'),
    ),
    # The last group of each must be a column of the data.
    "column": (
        Habit(r"i\.(\w+)", r"C(\1)"),
        Habit(r"i?b(\d+)\.(\w+)", r"C(\2, ref=\1)"),
        Habit(r"(?:c|df|data)\.(\w+)", r"\1"),
        Habit(r"[Ll]\.(\w+)", r"lag(\1)", _TIMED),
        Habit(r"[Ll](\d+)\.(\w+)", r"lag(\2, \1)", _TIMED),
        Habit(r"[Ff]\.(\w+)", r"lead(\1)", _TIMED),
        Habit(r"[Ff](\d+)\.(\w+)", r"lead(\2, \1)", _TIMED),
        Habit(r"[DdSs]1?\.(\w+)", r"diff(\1)", _TIMED),
        Habit(r"[Dd]2\.(\w+)", r"diff(diff(\1))", _TIMED),
        Habit(r"[Ss](\d+)\.(\w+)", r"diff(\2, \1)", _TIMED),
        Habit(r"(?:LD|ld|DL|dl)\.(\w+)", r"lag(diff(\1))", _TIMED),
        Habit(r"~? *([\w.]+) *[+, ] *([\w.]+)", r'cluster=["\1", "\2"]', "That clusters two ways."),
        Habit(r"~ *([\w.]+)", r'"\1"', "An option takes the bare name."),
    ),
    "formula function": (
        Habit("ln|math.log", "log(w)"),
        Habit("cbind", '"c(y, z) ~ x"', "For events out of trials, pass trials= to logit."),
        Habit("ihs|arsinh", "asinh(x)"),
        Habit("square|power|pow", "I(x^2)"),
        Habit("l|L|shift", "lag(x, 1)", _TIMED),
        Habit("f|F", "lead(x, 1)", _TIMED),
        Habit("d|D", "diff(x, 1)", _TIMED),
        Habit("relevel", "C(g, ref=2)"),
        Habit("as.character|as_factor|pd.Categorical|pd.get_dummies", "C(g)"),
        Habit("interaction", "C(g):C(t)"),
        Habit("ifelse|where", "I(x > 0)", "It is 1 where true, and 0 where false."),
        Habit("is.na|isnan", "missing(x)"),
        Habit("s|cr|rcs", "ns(x, 4)", "That is a natural spline, with no penalty."),
    ),
    # These are looked for anywhere in a formula that has been refused.
    "syntax": (
        Habit(r"\( *1 *\| *([\w.]+) *\)", r'"y ~ x | \1"', _FIXED),
        Habit(r"\( *1 *\+ *([\w.]+) *\| *([\w.]+) *\)", r'"y ~ z | \2[\1]"', _FIXED),
        Habit(rf"(?<![\w.#]){_STATA}(##?){_STATA}(\1{_STATA})*(?![\w.#])", _crossed),
        Habit(r"\b[Ll]\((\d+)/(\d+)\)\.(\w+)", r"lag(\3, \1:\2)", _TIMED),
        Habit(r"\b[A-Za-z]\w*\$(\w+)", r"\1", "Columns are found in the data."),
        Habit(
            r"(?<![\w.])\((\w+) *= *(\w+)\)",
            r"| \1 ~ \2",
            "Put it last in the formula, for ok.iv().",
        ),
        Habit(r", *(robust|r|vce\(robust\)) *$", 'vcov="HC1"', "It is an option of the call."),
        Habit(r", *(?:vce\(cluster +|cluster\()(\w+)\) *$", r'vcov="CR1", cluster="\1"'),
        Habit(r"""^["']([^"'`]+)["']$""", r"`\1`", "Quotes make text, and backticks a name."),
    ),
}


def advice(place: str, typed: str, columns: Collection[str] = ()) -> str | None:
    """The sentences that give olskit's spelling, if what was typed is a known habit."""
    match = re.search if place == "syntax" else re.fullmatch
    for habit in HABITS.get(place, ()):
        found = match(habit.typed, typed)
        if found and (place != "column" or found.groups()[-1] in columns):
            spelling = habit.spelling
            written = found.expand(spelling) if isinstance(spelling, str) else spelling(found)
            return f"In olskit, write {written}. {habit.remark}".rstrip()
    return None


def no_attribute(place: str, owner: str, name: str) -> AttributeError:
    found = advice(place, name)
    if found is None:
        return AttributeError(f"{owner} has no attribute {name!r}")
    # Without a name, Python adds no guess of its own.
    return AttributeError(f"{owner} has no attribute {name!r}. {found}", name=None)


def advising(place: str) -> Callable[[F], F]:
    """Give the function's refusal of another tool's keyword olskit's spelling."""

    def decorate(function: F) -> F:
        own = signature(function).parameters

        @wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            for key in keywords:
                if key not in own and (found := advice(place, key)):
                    raise TypeError(f"There is no {function.__name__}() option `{key}`. {found}")
            return function(*args, **keywords)

        return cast(F, call)

    return decorate
