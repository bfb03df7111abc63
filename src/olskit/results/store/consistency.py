"""Checks that the shared records of a model file hang together. Each raises ValueError if not."""

from olskit.data.memory.tables import MATRIX
from olskit.design.design import Design
from olskit.design.evaluate import is_raw_power
from olskit.design.learned.filling import Filling
from olskit.design.learned.levels import Levels
from olskit.design.learned.polynomials import Recurrence
from olskit.design.learned.splines import Spline
from olskit.design.time.calendar import MONTH_PARTS, Calendar
from olskit.design.time.times import CODES
from olskit.formula.arguments import options
from olskit.formula.functions import CYCLES, FUNCTIONS
from olskit.formula.syntax import column
from olskit.formula.transforms import INVERTIBLE
from olskit.inference.prediction.direct import DirectFit
from olskit.inference.prediction.histogram import EDGES
from olskit.inference.prediction.noise import Noise
from olskit.inference.prediction.ranges import Ranges
from olskit.inference.prediction.retransformation import SD_SPANS, Retransformation, parts_of
from olskit.inference.prediction.spread import Spread
from olskit.linalg.arrays import Indices
from olskit.models.estimate import Estimate
from olskit.models.records import require, require_shape
from olskit.results.coefficients import coefficient_table, slopes_test

_LEARNED = {"levels": Levels, "knots": Spline, "moments": Recurrence, "filling": Filling}


def check_estimate(estimate: Estimate) -> None:
    _check_solution(estimate)
    _check_covariance(estimate)
    _check_effects(estimate)
    if estimate.ranges:
        _check_ranges(estimate.ranges, estimate.design.width)
    if estimate.noise:
        _check_noise(estimate.noise, estimate.design.width)
    if estimate.retransformation:
        _check_retransformation(estimate.retransformation, estimate.design.width)
    if estimate.direct_fit:
        _check_direct_fit(estimate.direct_fit, estimate)
    details = estimate.details
    for read in (details.measures, details.extras, details.facts, details.lines, details.alarms):
        read(estimate)
    coefficient_table(estimate), slopes_test(estimate)


def check_calendar(calendar: Calendar) -> None:
    require(abs(calendar.origin) < 2**63 and calendar.step > 0, "the calendar")
    require(calendar.stride > 0 and calendar.code in (None, *CODES), "the calendar")
    require(calendar.kind != "parts" or calendar.per_month in MONTH_PARTS, "the calendar")


def check_levels(levels: Levels) -> None:
    references = (levels.reference, *levels.further_references)
    require(all(0 <= at < max(len(levels), 1) for at in references), "a reference level")
    require(all(-1 <= at < len(levels) for at in (levels.missing, levels.rare)), "a level")
    require_shape(levels.local, len(levels))


def check_design(design: Design) -> None:
    require(design.shift is not None and design.shift.shape == (design.width,), "the shift")
    formula = design.formula
    require((design.matrix_names is None) != (column(MATRIX) in formula.variables), "X's names")
    for variable in (formula.response, *formula.offsets, *formula.variables):
        require(not variable.is_call(*CYCLES) or variable in design.factors, variable.text)
        for node in variable.walk():
            learns = FUNCTIONS[node.value].learns if node.is_call(*FUNCTIONS) else None
            if learns and not is_raw_power(node):
                learned = design.state[node.text]
                require(isinstance(learned, _LEARNED[learns]), node.text)
                if isinstance(learned, Recurrence) and not node.is_call("center"):
                    degree = options(node).get("degree", 1)
                    require(len(learned.alpha) - 1 == len(learned.beta) == degree, node.text)
                    require(learned.count > 1, node.text)
                if isinstance(learned, Spline):
                    learned.basis(learned.knots)


def _check_solution(estimate: Estimate) -> None:
    solution, width = estimate.solution, estimate.design.width
    count, rank = len(solution.names), solution.rank
    for part in (solution.residual.hi, solution.residual.lo):
        require_shape(part, width)
    for part in (solution.basis.hi, solution.basis.lo):
        require_shape(part, width, rank)
    for vector in (solution.coef, solution.base, solution.columns, solution.norms):
        require_shape(vector, count)
    require_shape(solution.r_inverse, count, rank)
    require_shape(solution.constant, rank)
    require_shape(solution.null, width, len(solution.aliased))
    if estimate.moments.gram.hi.size:
        require_shape(estimate.moments.gram.hi, width, width)
    # Columns are laid out afresh from the formula, and must still be those that were fitted.
    laid_out = estimate.design.layout.names
    named = zip(solution.columns, solution.names, strict=True)
    require(all(not at or laid_out[at] == name for at, name in named), "a column")


def _check_covariance(estimate: Estimate) -> None:
    count, rank = len(estimate.solution.names), estimate.solution.rank
    if vcov := estimate.covariance:
        require_shape(vcov.meat, *(rank, rank)[: vcov.meat.ndim])
        require_shape(vcov.unknown, rank, rank)
        require_shape(vcov.coef_df, count)
        if vcov.spikes is not None:
            require_shape(vcov.spikes, len(vcov.spikes), rank)
    require_shape(estimate.se, count)


def _check_effects(estimate: Estimate) -> None:
    for effect in estimate.effects:
        require_shape(effect.values, effect.groups.width)
        require_shape(effect.null, effect.groups.width)
        if (trend := effect.groups.trend) is not None:
            require(trend.time in estimate.design.formula.times, "a trend")
            for part in (trend.origin, trend.centre, trend.squares):
                require_shape(part, effect.groups.count)
        require_shape(effect.weights, effect.groups.count)
        if effect.sets is not None:
            require_shape(effect.sets[0], estimate.effects[0].groups.count)
            require_shape(effect.sets[1], effect.groups.count)


def _check_ranges(ranges: Ranges, count: int) -> None:
    for part in vars(ranges).values():
        require_shape(part, count)


def _check_noise(noise: Noise, width: int) -> None:
    edges = noise.shape.edges
    _check_spread(noise.spread, width)
    _check_places(edges, len(EDGES))
    require(noise.shape.sd > 0, "a spread")
    require_shape(edges, len(noise.spread.features.knots), edges.shape[1] | 1)


def _check_retransformation(back: Retransformation, width: int) -> None:
    require(back.function in INVERTIBLE, "the response's function")
    require((back.spread is None) == (back.coef is None), "the retransformation")
    if back.spread:
        _check_spread(back.spread, width)
    parts, count = len(parts_of(back.function)), len(back.groups)
    require_shape(back.sd_coef, 1 + SD_SPANS)
    require_shape(back.clear_bends, SD_SPANS)
    require_shape(back.coef, parts, count)
    require_shape(back.vcov, parts, count, count)


def _check_direct_fit(direct: DirectFit, estimate: Estimate) -> None:
    back, rank = estimate.retransformation, direct.step.size
    require(back is not None, "the direct fit")
    assert back is not None
    require_shape(direct.step, rank)
    require_shape(direct.basis, estimate.design.width + back.curve_count, rank)
    direct.variances(direct.basis[:1] @ direct.basis.T, direct.step[:1])


def _check_spread(spread: Spread, width: int) -> None:
    features = spread.features
    _check_places(features.columns, width)
    require((features.ranges.sd > 0).all(), "a spread")
    require_shape(features.columns, features.columns.size)
    require_shape(features.knots, max(features.knots.size, 1))
    _check_ranges(features.ranges, len(features.columns))
    _check_ranges(features.log_weight, min(len(features.log_weight.sd), 1))
    require_shape(spread.coef, 1 + len(features.groups))


def _check_places(places: Indices, count: int) -> None:
    require(places.dtype.kind == "i" and ((places >= 0) & (places < count)).all(), "a place")
