"""The mean of y itself, from a fit to log(y), √y or asinh(y).

Undoing the function gives about the median. The mean is larger, by an amount that grows with the
errors' spread (Manning, 1998). Each inverse is a sum of positive parts: exp(t), t², or
exp(t)/2 − exp(−t)/2. A part's mean is taken as

    its mean if the error were normal, with the row's own sd s  ×  exp(features·coef).

s is that of `Spread`, bent where the squared residuals show it to be off, since exp(s²/2) would
magnify any fault. The second factor is a gamma regression of the observed part on the first, so
that the errors need not be normal. It has a constant and s², and also s³ and bends along the fit
where the rows clearly call for them. For a logarithm with an even spread and no bends, this is
Duan's (1983) smearing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.formula.transforms import RATES
from olskit.inference.prediction.ranges import repeats
from olskit.inference.prediction.residuals import Residuals
from olskit.inference.prediction.spread import Pass, Spread, penalised_inverse
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector

# The search for bends takes the noise to be this many times what it is, so that chance seldom puts
# one into a mean whose derivative will be read.
CAUTION = 3.0
# Newton's method stops once a step moves the log mean by less than this, in root mean square.
SETTLED, MOST_STEPS = 2e-3, 12
# The spread may bend at the ends of this many equal spans of log sd.
SD_SPANS = 8
# The variance of a fitted log sd, over the row's leverage, for normal errors.
LOG_SD_DISPERSION = 0.67
# Chance may make a bend's square this many times its variance.
CHANCE = 2.0
# The sd of a row's log sd, over a clear bend in log variance. It is set by simulating jumps.
MISSED_SHARE = 1 / 3


@dataclass(frozen=True)
class Normal:
    """The log of a part's mean under normal errors, with what its derivatives need."""

    log_mean: Vector
    slope: Any  # of the mean with the fit, over the mean
    curvature: Any  # likewise
    by_variance: Any  # the derivative of `log_mean`
    noise: Any  # the part's variance over its squared mean, to first order for an exponential


@dataclass(frozen=True)
class Part:
    """share·exp(rate·t), or t² if there is no rate."""

    share: float
    rate: float | None

    def of(self, t: Vector) -> Vector:
        return t**2 if self.rate is None else np.exp(self.rate * t)

    def normal(self, fit: Vector, variance: Any) -> Normal:
        if (rate := self.rate) is not None:
            half = rate**2 / 2
            return Normal(rate * fit + half * variance, rate, rate**2, half, rate**2 * variance)
        mean = np.maximum(fit**2 + variance, np.finfo(float).tiny)
        share = variance / mean
        return Normal(np.log(mean), 2 * fit / mean, 2 / mean, 1 / mean, share * (4 - 2 * share))


def parts_of(function: str) -> tuple[Part, ...]:
    if function == "asinh":
        return Part(0.5, 1.0), Part(-0.5, -1.0)
    return (Part(1.0, None if function == "sqrt" else RATES[function]),)


@dataclass(frozen=True)
class Original:
    """Some rows' means on the original scale, and their derivatives."""

    mean: Vector
    #: The first and second derivatives by the fit, with the errors' distribution held fixed. These
    #: carry the coefficients' covariance to the mean.
    slope: Vector
    curvature: Vector
    #: The variance that comes from having estimated the errors' distribution: `own_variance`, and
    #: `spread_share` times the variance of the fit.
    own_variance: Vector
    spread_share: Vector
    #: The variance of what the spread's form may miss in one row. It averages out over many.
    misfit: Vector


@dataclass(frozen=True)
class Retransformation:
    function: str
    shift: float = 0.0
    #: None if the inverse itself is wanted: for a quantile, or a fit that has no errors.
    spread: Spread | None = None
    bends: bool = False  # whether the features include bends along the fit
    coef: Matrix | None = None  # part × feature
    vcov: Matrix | None = None  # part × feature × feature, beyond what the fit's covariance holds
    sd_coef: Vector | None = None  # of a constant and each span, in the log of s² over `spread`'s
    #: For each span, the most that it or a neighbour was steepened beyond chance. The spread has
    #: the wrong form there, as at a jump, and a row's log sd may be off by a share of the bend.
    clear_bends: Vector | None = None

    @property
    def columns(self) -> Indices:
        """Those of a block that the mean may follow other than through the fit."""
        return self.spread.features.columns if self.spread else np.zeros(0, np.intp)

    def inverse(self, t: Vector) -> Vector:
        """The value of y at which the response is t. It takes quantiles to quantiles."""
        if self.function == "sqrt":
            return np.maximum(t, 0) ** 2 - self.shift  # type: ignore[no-any-return]
        if self.function == "asinh":
            return np.sinh(t) - self.shift
        rise: Vector = RATES[self.function] * t
        return np.expm1(rise) if self.shift == 1 else np.exp(rise) - self.shift

    def at(self, block: Block, fit: Vector, carried: Any = 0.0, unforeseen: Any = 1.0) -> Original:
        """`fit` is X·b with any offset and absorbed effects, and `block` holds X as for new rows.

        A forecast foresees `carried` of the error, which leaves it a share of its variance.
        """
        sd, features = self._features(block, fit)
        mean, slope, curvature, by_log_sd, deviation = np.zeros((5, len(fit)))
        linear, fit = fit, fit + carried
        for at, part in enumerate(parts_of(self.function)):
            normal = part.normal(fit, sd**2 * unforeseen)
            factor = 0.0 if self.coef is None else features @ self.coef[at]
            value = part.share * np.exp(normal.log_mean + unforeseen * factor)
            mean += value
            slope += value * normal.slope
            curvature += value * normal.curvature
            by_log_sd += value * normal.by_variance * 2 * sd**2
            if self.vcov is not None:
                deviation += value * np.sqrt(np.vecdot(features @ self.vcov[at], features).clip(0))
        share = LOG_SD_DISPERSION * (by_log_sd / sd) ** 2 if self._uneven else np.zeros(len(fit))
        mean = self.inverse(fit) if self.spread is None else mean - self.shift
        misfit = np.zeros(len(fit))
        if self.clear_bends is not None:
            misfit = (MISSED_SHARE * by_log_sd * self.clear_bends[self._span(block, linear)]) ** 2
        return Original(mean, slope, curvature, deviation**2, share, misfit)

    def confidence(
        self, original: Original, fit: Vector, variance: Vector, multiplier: Any
    ) -> tuple[Vector, Vector, Vector]:
        """`se`, `lower` and `upper` of the mean, given the variance of the fit.

        The ends are even in the logarithm of a mean that must be positive, or else in its asinh.
        """
        of_fit = (original.slope**2 + original.spread_share) * variance
        se = np.sqrt(of_fit + original.own_variance + original.misfit)
        sides = np.array([[-1], [1]]) * multiplier
        mean = original.mean + self.shift
        if self.spread is None:
            lower, upper = self.inverse(fit + sides * np.sqrt(variance))
        elif self.function == "asinh":
            lower, upper = np.sinh(np.arcsinh(mean) + sides * se / np.hypot(1, mean)) - self.shift
        else:
            lower, upper = mean * np.exp(sides * se / mean) - self.shift
        return se, lower, upper

    def derivative(
        self, block: Block, fit: Vector, d_fit: Any, d_columns: Matrix
    ) -> tuple[Vector, Matrix | None]:
        """The mean's change with a variable, also through the spread; and that of its `curves`.

        The variable moves the fit by `d_fit`, and `columns` by `d_columns` (row × column).
        """
        if self.spread is None or self.coef is None:
            return self.at(block, fit).slope * d_fit, None
        sd, features = self._features(block, fit)
        d_log_sd, d_features = self._derivatives(block, fit, features, d_fit, d_columns)
        total = np.zeros(len(fit))
        for part, coef in zip(parts_of(self.function), self.coef, strict=True):
            normal = part.normal(fit, sd**2)
            d_log = normal.slope * d_fit + normal.by_variance * 2 * sd**2 * d_log_sd
            value = part.share * np.exp(normal.log_mean + features @ coef)
            total += value * (d_log + d_features @ coef)
        return total, d_features[:, self._curved]

    def curves(self, block: Block, fit: Vector) -> Matrix:
        """What the mean follows beside the fit: s² and s³ if s varies, and bends if it has any."""
        return self._features(block, fit)[1][:, self._curved]

    @property
    def curve_count(self) -> int:
        return int(self._curved.sum())

    def working_residual(self, block: Block, fit: Vector, response: Vector) -> Vector:
        """y less its mean, over the mean's slope. A square's may be 0, so it is taken at √mean."""
        at = self.at(block, fit)
        slope = 2 * np.sqrt(at.mean + self.shift) if self.function == "sqrt" else at.slope
        return (self.inverse(response) - at.mean) / slope  # type: ignore[no-any-return]

    @property
    def _curved(self) -> Mask:
        bends = self.groups == 1
        bent = self.coef is not None and self.coef[:, bends].any()
        return np.where(bends, bent, np.arange(len(bends)) > 0)

    @property
    def _uneven(self) -> bool:
        return self.spread is not None and bool(self.spread.coef[1:].any())

    @property
    def groups(self) -> Indices:
        """Each feature's group: −1 for those without a penalty, 0 for s³, and 1 for the bends."""
        spans = len(self.spread.features.knots) - 1 if self.spread and self.bends else 0
        return np.array([-1] + [-1, 0] * self._uneven + [1] * spans)

    def _features(self, block: Block, fit: Vector) -> tuple[Vector, Matrix]:
        """Each row's sd, and its features, which span about 1."""
        rows = [np.ones(len(fit))]
        if self.spread is None:
            return np.zeros(len(fit)), rows[0][:, None]
        sd, knots = self.spread.sd(block, fit, 1.0), self.spread.features.knots
        top = self.spread.bounds[1]
        if self.sd_coef is not None:
            sd = sd * np.exp(self._sd_features(sd) @ self.sd_coef / 2)
            top += self.sd_coef.sum() / 2
        if self._uneven:
            relative = sd * np.exp(-top)
            rows += [relative**2, relative**2 * relative]
        if self.bends:
            spans = (fit - knots[:-1, None]) / np.diff(knots)[:, None]
            rows += list(spans.clip(0, 1))
        return sd, np.array(rows).T

    def _derivatives(
        self, block: Block, fit: Vector, features: Matrix, d_fit: Any, d_columns: Matrix
    ) -> tuple[Vector, Matrix]:
        """The change in each row's log sd, and in its features."""
        assert self.spread is not None
        d_log_sd = self.spread.log_derivative(block, fit, d_fit, d_columns)
        if self.sd_coef is not None:
            (low, high), span = self.spread.bounds, self._span(block, fit)
            d_log_sd *= 1 + self.sd_coef[1 + span] * SD_SPANS / (high - low) / 2
        d_features = np.zeros(features.shape)
        if self._uneven:
            d_features[:, 1:3] = features[:, 1:3] * [2, 3] * d_log_sd[:, None]
        if self.bends:
            d_bends = self.spread.features.bend_slopes(fit) * np.reshape(d_fit, (-1, 1))
            d_features[:, features.shape[1] - d_bends.shape[1] :] = d_bends
        return d_log_sd, d_features

    def _place(self, sd: Vector) -> Vector:
        """Where each of `spread`'s values lies, from 0 at the least to `SD_SPANS`."""
        assert self.spread is not None
        low, high = self.spread.bounds
        return (np.log(sd) - low) * (SD_SPANS / (high - low))

    def _span(self, block: Block, fit: Vector) -> Indices:
        assert self.spread is not None
        return self._place(self.spread.sd(block, fit, 1.0)).astype(int).clip(0, SD_SPANS - 1)

    def _sd_features(self, sd: Vector) -> Matrix:
        return (self._place(sd) - np.arange(-1, SD_SPANS)[:, None]).clip(0, 1).T


def calibrate(back: Retransformation, over: Pass, dependence: float) -> Retransformation:
    """With its coefficients. `dependence` is the design effect of clusters or time."""
    if back.spread is not None and back._uneven:
        groups = np.array([-1] + [0] * SD_SPANS)
        # A span's coefficient may well be as large as the rise in log variance that it mends.
        prior = (2 * np.ptp(back.spread.bounds) / SD_SPANS) ** 2
        (sd_coef,), (sd_vcov,) = _gamma_fit(over, partial(_squares, back), 1, groups, prior)
        squares = sd_coef.clip(0) ** 2 - CHANCE * dependence * sd_vcov.diagonal()
        clear = np.pad(np.sqrt(squares[1:].clip(0)), 1)
        near = np.max([clear[:-2], clear[1:-1], clear[2:]], axis=0)
        back = replace(back, sd_coef=sd_coef, clear_bends=near)
    count = len(parts_of(back.function))
    coef, vcov = _gamma_fit(over, partial(_parts, back), count, back.groups)
    return replace(back, coef=coef, vcov=dependence * vcov)


@dataclass(frozen=True)
class _Ratios:
    """Some rows of a gamma regression, in which the mean of `ratio` is exp(features·coef)."""

    features: Matrix
    ratio: Vector
    noise: Any = 1.0  # in proportion to each ratio's variance
    linear: Any = 0.0  # the part of a ratio that is linear in the error


def _squares(back: Retransformation, rows: Residuals) -> list[_Ratios]:
    assert back.spread is not None
    sd = back.spread.sd(rows.block, rows.fit, 1.0)
    return [_Ratios(back._sd_features(sd), (rows.scaled / sd) ** 2)]


def _parts(back: Retransformation, rows: Residuals) -> list[_Ratios]:
    sd, features = back._features(rows.block, rows.fit)
    found = []
    for part in parts_of(back.function):
        normal = part.normal(rows.fit, sd**2)
        ratio = part.of(rows.fit + rows.scaled) * np.exp(-normal.log_mean)
        found.append(_Ratios(features, ratio, normal.noise, normal.slope * rows.scaled))
    return found


def _gamma_fit(
    over: Pass,
    ratios: Callable[[Residuals], list[_Ratios]],
    count: int,
    groups: Indices,
    prior: float | None = None,
) -> tuple[Matrix, Matrix]:
    """`count` regressions' coefficients and covariances.

    This is Newton's method on Σ (ratio/m + log m)/noise, with one pass for each step. Features
    in a group have a ridge penalty: of this `prior` variance, or else chosen by the evidence.
    """
    coef = np.zeros((count, len(groups)))
    for _ in range(MOST_STEPS):
        found = over(partial(_newton_sums, ratios, coef))
        steps = [_step(own, groups, prior, *sums) for own, sums in zip(coef, found, strict=True)]
        coef, vcov, moved = map(np.array, zip(*steps, strict=True))
        if moved.max() < SETTLED:
            break
    return coef, vcov


def _newton_sums(
    ratios: Callable[[Residuals], list[_Ratios]], coefs: Matrix, rows: Residuals
) -> tuple[Any, ...]:
    found, freq = [], repeats(rows.block)
    for own, coef in zip(ratios(rows), coefs, strict=True):
        features, weight = own.features, freq / own.noise
        ratio, weighted = own.ratio * np.exp(-features @ coef), features * weight[:, None]
        grams = weighted.T @ features, weighted.T @ (features * ratio[:, None])
        found.append((*grams, weight @ ratio**2, np.sum(weight * own.linear**2), freq.sum()))
    return tuple(found)


def _step(
    coef: Vector,
    groups: Indices,
    prior: float | None,
    gram: Matrix,
    by_ratio: Matrix,
    squares: float,
    linear: float,
    count: float,
) -> tuple[Vector, Matrix, float]:
    """The next coefficients, their covariance, and how far all but the constant moved the mean."""
    level = by_ratio[0, 0] / gram[0, 0]  # the constant has this closed form
    coef = coef + np.log(level) * np.eye(1, len(coef))[0]
    # Midway between the expected and the observed information, so that no outlier overshoots.
    hessian = (gram + by_ratio / level) / 2
    dispersion = max(squares / level**2 - gram[0, 0], np.finfo(float).tiny) / count
    target = hessian @ coef + by_ratio[0] / level - gram[0]
    free, held = groups < 0, groups >= 0
    inverse = np.zeros(gram.shape)
    inverse[np.ix_(free, free)] = np.linalg.pinv(hessian[np.ix_(free, free)], hermitian=True)
    if held.any():
        rest = (np.eye(len(coef)) - hessian @ inverse)[held]  # net of the features with no penalty
        net = rest @ hessian @ rest.T
        if prior is None:
            inner = penalised_inverse(net, rest @ target, CAUTION * dispersion, groups[held])
        else:
            inner = np.linalg.pinv(net + np.eye(len(net)) * dispersion / prior, hermitian=True)
        inverse += rest.T @ inner @ rest
    moved, vcov = inverse @ target - coef, dispersion * inverse
    # The fit's own covariance already holds the part of the constant's that is linear in the error.
    vcov[0, 0] -= min(linear / count, dispersion) / gram[0, 0]
    return coef + moved, vcov, float(np.sqrt(abs(moved @ gram @ moved) / gram[0, 0]))
