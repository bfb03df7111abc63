"""What is done with a fit afterwards. A new one joins by an entry in `FOLLOW_UPS`.

Each takes the trial, the fit and its reference. A refusal fails the test, except inside
`refused`, which is entered only where the rows are known to hold the cause.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import olskit as ok
from olskit.inference.resampling.wild import Scheme
from olskit.results.validation.held_out import cross_validate
from tests.generated.covariances import COVARIANCES
from tests.generated.design import TERMS, columns, used_rows
from tests.generated.model import ORDER, Reference
from tests.generated.rows import present, take


def refused(words):
    return pytest.raises(ok.OlskitError, match=words)


def _other_covariance(trial):
    """One that the model's options allow."""
    model = trial.model
    offered = [COVARIANCES[name] for name in model.estimator.covariances]
    offered = [c for c in offered if not (c.lags and "freq" in model.weights)]
    return offered[trial.rng.integers(len(offered))]


def read_rows(trial, fit, reference):
    used = np.unique(reference.used)
    trial.check("rows", np.sort(fit.rows), used)
    order = np.argsort(fit.rows)
    trial.check("fitted", fit.fitted[order], reference.predictions[used])
    trial.check(
        "residuals", fit.residuals[order], (reference.observed - reference.predictions)[used]
    )
    own = fit.predict()
    own = own.collect().to_series() if isinstance(own, pl.LazyFrame) else own
    trial.check("predict()", *_at(used, own, reference.predictions))
    assert sum(fit.dropped.values()) == len(trial.rows["y"]) - len(used)


def refit(trial, fit, reference):
    trial.check_fit("refit", fit.refit(), trial.model)
    others = (t for t in trial.model.terms if t not in ("log(v)", "impute(v)"))
    longer = replace(trial.model, terms=("log(v)", *others))
    trial.check_fit("refit with a term", fit.refit(longer.formula), longer)


def with_vcov(trial, fit, reference):
    """The rows stay those of the fit, so a new cluster or time must be present in them all."""
    covariance = _other_covariance(trial)
    options = covariance.options | (ORDER if covariance.lags else {})
    needed = [*covariance.cluster, *(["firm", "period"] if covariance.lags else [])]
    if not all(present(reference.rows[name]).all() for name in needed):
        with refused("is missing in"):
            fit.with_vcov(**options)
        return
    revised, model = fit.with_vcov(**options), replace(trial.model, covariance=covariance)
    trial.check_fit("with_vcov", revised, model, reference.used)
    trial.check_fit("with_vcov, then refit", revised.refit(), model, reference.used)


def update(trial, fit, reference):
    """The first rows are fitted and the rest added. A level that only the rest have is refused."""
    model, count = trial.model, len(trial.rows["y"])
    cut = trial.rng.integers(count // 2, count - 5)
    first, rest = take(trial.rows, slice(cut)), take(trial.rows, slice(cut, None))
    earlier = model.fit(trial.hold(first))
    has_factor = any(TERMS[term].factor and "day" not in term for term in model.terms)
    if has_factor and set(reference.rows["g"]) - set(first["g"][used_rows(model, first)]):
        with refused("did not see"):
            earlier.update(trial.hold(rest))
    else:
        trial.check_fit("update", earlier.update(trial.hold(rest)), model)


def save_and_predict(trial, fit, reference):
    path = trial.new_folder() / "model.json"
    fit.save(path)
    loaded, model = ok.load(path), trial.model
    trial.check_fit("loaded", loaded, model)
    expected = reference.predictions
    found = _predict(trial, loaded)
    if model.estimator.timed:  # a row after its series' last is a forecast, which is not the mean
        found, expected = _at(reference.used, found, expected)
    trial.check("predict", found, expected)
    if model.estimator.intervals:
        table = _predict(trial, loaded, interval="confidence")
        trial.check("se of predictions", table["se"], reference.se_of(reference.gradients))


def _predict(trial, fit, **options):
    found = fit.predict(trial.hold(trial.rows), unseen="nan", **options)
    if isinstance(found, pl.LazyFrame):
        return found.collect() if options else found.collect().to_series()
    return found


def _at(rows, *vectors):
    return [np.asarray(vector)[rows] for vector in vectors]


def sampling_weights(trial, fit, reference):
    """The estimates and named errors of `weights`, at any scale, wherever they are not refused."""
    model = trial.model
    model = replace(model, weights=model.weights | {"weights": "w"})
    options = {"sampling_weights" if k == "weights" else k: v for k, v in model.options.items()}
    call = partial(model.estimator.call, model.formula, trial.hold(trial.rows), **options)
    if model.estimator.call is ok.gls or options.get("vcov") == "classical":
        with refused("sampling_weights"):
            call()
    # Precisions scale the residuals of a robust fit, and sampling weights do not.
    elif model.covariance and model.covariance.df and model.estimator.call is not ok.robust:
        trial.check_fit("sampling weights", call(), model)
    else:
        scaled = trial.hold(trial.rows | {"w": trial.rows["w"] * 1024})
        other = model.estimator.call(model.formula, scaled, **options)
        trial.check("scaled sampling weights", call().coef, other.coef)


def bootstrap(trial, fit, reference):
    """Against refits of the dense rows under the same draws."""
    if not present(reference.rows["firm"]).all():
        with refused("is missing in"):
            fit.bootstrap("x = 0.5", cluster="firm")
        return
    found = fit.bootstrap("x = 0.5", reps=99, cluster="firm")
    firms, groups = np.unique(reference.rows["firm"], return_inverse=True)
    x, coef = reference.solution.X, reference.solution.coef
    at = reference.k - len(fit.names) + fit.names.index("x")
    u, distance = reference.inverse[at], coef[at] - 0.5
    restricted = reference.e + u * distance / (u @ u)

    def t(errors):
        residuals = errors - x @ (reference.inverse @ errors)
        return abs(u @ errors) / np.linalg.norm(np.bincount(groups, u * residuals))

    weights = np.vstack([*Scheme(len(firms), 99, 0).batches()])
    larger = sum(t(v[groups] * restricted) >= t(restricted) * (1 - 1e-9) for v in weights)
    trial.check("bootstrap", found.p, (1 + larger) / 100)
    trial.seen["bootstrap's interval"] = np.array([found.lower, found.upper])


def cosine_sums(trial, fit, reference):
    """Their reference is in tests/inference. Here no path may change them."""
    if not all(present(reference.rows[name]).all() for name in ("firm", "period")):
        with refused("is missing in"):
            fit.with_vcov("DK", **ORDER)
        return
    for kind in ("HAC", "DK"):
        revised = fit.with_vcov(kind, **ORDER)
        assert np.isfinite(revised.se).all() or revised.notes
        trial.seen[f"{kind}: se"] = np.asarray(revised.se)


def original_scale(trial, fit, reference):
    """Its references are in tests/results/predict. Here no path, and no saving, may change it."""
    again = fit.refit(trial.model.formula.replace("y", "asinh(y)", 1))
    path = trial.new_folder() / "model.json"
    again.save(path)
    found = [_predict(trial, one, scale="original") for one in (again, ok.load(path))]
    found = [np.ravel(values) for values in found]
    assert np.isfinite(found[0][reference.used]).all()
    trial.check("original scale", *found)


def cross_validation(trial, fit, reference):
    """Against the dense fit to the rows outside each fold."""
    held = cross_validate([fit._result], 8)
    folds, used = held.folds, np.unique(reference.used)
    assert set(np.flatnonzero(held.tested)) <= set(used)
    last = folds.count - 1
    seen = reference.used[~folds.withheld(last, folds.of_row[reference.used])]
    at = np.flatnonzero(held.tested & (folds.of_row == last))
    expected = Reference(trial.model, trial.rows, seen).predictions
    trial.check("held out", held.predictions[0][at], expected[at])
    trial.seen["folds"] = folds.of_row[used]


def effects(trial, fit, reference):
    """The average slope of x, where it is a term alone or times d, against the dense columns'."""
    model, rows, used = trial.model, trial.rows, reference.used
    terms = model.terms + model.estimator.endogenous
    # A lag of x is another variable, and does not move with it.
    moves = np.concatenate(
        [[t in ("x", "x:d")] * columns((t,), rows, used).shape[1] for t in terms]
    )
    change = columns(terms, rows | {"x": rows["x"] + 1}, used) - columns(terms, rows, used)
    weight = reference.rows["w"] if "weights" in model.weights else None
    contrast = np.zeros(reference.k)
    contrast[-reference.slopes :] = np.average(change[used], 0, weight) * moves
    found = fit.effects("x", scale="link")
    trial.check("effect", found["estimate"], [contrast @ reference.solution.coef], 10)
    if model.covariance:
        trial.check("se of the effect", found["se"], reference.se_of(contrast[None]))
    trial.seen["effects by g"] = np.array(fit.effects("x", by="g", scale="link")["estimate"])


def audit(trial, fit, reference):
    """Its numbers have their references in tests/audit. Here no path may change them."""
    for finding in fit.audit():
        assert set(finding.rows) <= set(reference.used)
        trial.seen[finding.key] = f"{finding.status}, {finding.subject}"
        for name, test in finding.tests.items():
            assert np.isfinite(test.statistic) or test.note, f"{name}: NaN without a note"
            trial.seen[f"{finding.key}: {name}"] = np.array(test.statistic)
    trial.check_fit("after the audit", fit, trial.model)


def remedies(trial, fit, reference):
    """Every remedy runs. One that the reference can follow must give the reference's answer."""
    for finding in fit.audit():
        for remedy in finding.remedies:
            mended = remedy.apply()
            estimated = [mended.coef[name] for name in mended.names if name not in mended.aliased]
            assert np.isfinite(estimated).all(), remedy.code
            trial.seen[f"{remedy.code}: fitted"] = np.asarray(mended.fitted)
            if model := _model_after(trial.model, remedy.code):
                used = reference.used if model.drop_rows == trial.model.drop_rows else None
                trial.check_fit(remedy.code, mended, model, used)


def _model_after(model, code):
    """The model that a remedy's code asks for, if it only drops rows or names a covariance."""

    def revise(vcov=None, **options):
        cluster = tuple(np.atleast_1d(options.pop("cluster", [])))
        for name in model.estimator.covariances:
            known = COVARIANCES[name]
            if not options and (known.vcov, known.cluster, known.lags) == (vcov, cluster, None):
                return replace(model, covariance=known)
        return None

    def fit_again(*formula, **options):
        if not formula and list(options) == ["drop_rows"]:
            return replace(model, drop_rows=tuple(options["drop_rows"]))
        return None

    return eval(code, {"ok": ok, "fit": SimpleNamespace(with_vcov=revise, refit=fit_again)})


@dataclass(frozen=True)
class FollowUp:
    run: Callable
    applies: Callable = lambda model: True  # where the manual offers it
    lots: int = 1  # more for one that few models offer, so that it comes up often enough


_LINEAR = (ok.ols, ok.gls, ok.ridge, ok.lasso, ok.iv)
FOLLOW_UPS = {
    "read rows": FollowUp(read_rows),
    "refit": FollowUp(refit),
    "with_vcov": FollowUp(with_vcov, lambda model: model.covariance),
    "update": FollowUp(
        update,
        lambda model: (
            model.estimator.updates
            and not (
                model.lagged
                or model.covariance.lags
                or any(TERMS[term].learns for term in model.terms)
            )
        ),
        lots=6,
    ),
    "save and predict": FollowUp(save_and_predict),
    "sampling weights": FollowUp(sampling_weights),
    "bootstrap": FollowUp(
        bootstrap, lambda model: model.estimator.call is ok.ols and "x" in model.terms, lots=2
    ),
    "cosine sums": FollowUp(cosine_sums, lambda model: model.covariance),
    "effects": FollowUp(
        effects, lambda model: "x" in model.terms and "asinh(x)" not in model.terms
    ),
    "audit": FollowUp(audit, lambda model: model.estimator.audited),
    "remedies": FollowUp(remedies, lambda model: model.estimator.audited),
    "original scale": FollowUp(original_scale, lambda model: model.estimator.call in _LINEAR),
    "cross-validation": FollowUp(cross_validation, lambda model: model.estimator.call is ok.ols),
}
