"""The records that all models share. A model declares its details in its own file."""

from olskit.design.design import Design
from olskit.design.kinds import Kinds
from olskit.design.learned.filling import Filling
from olskit.design.learned.groups import Groups, Trend
from olskit.design.learned.levels import Levels
from olskit.design.learned.polynomials import Recurrence
from olskit.design.learned.splines import Spline
from olskit.design.sample import Moments
from olskit.design.selection import Roles
from olskit.design.time.calendar import Calendar
from olskit.inference.covariance import Covariance
from olskit.inference.prediction.direct import DirectFit
from olskit.inference.prediction.noise import Noise
from olskit.inference.prediction.ranges import Ranges
from olskit.inference.prediction.retransformation import Retransformation
from olskit.inference.prediction.shape import Shape
from olskit.inference.prediction.spread import Features, Spread
from olskit.inference.ties import Ties
from olskit.inference.vcov.cosines.moments import AnchoredDf
from olskit.inference.vcov.jackknife import JackknifeAdjustment
from olskit.inference.wald import Test
from olskit.linalg.extended import Extended
from olskit.models.catalogue import MODELS
from olskit.models.estimate import Estimate
from olskit.models.records import declare
from olskit.results.store.consistency import (
    check_calendar,
    check_design,
    check_estimate,
    check_levels,
)
from olskit.solve.absorbing.effects import Effect
from olskit.solve.solution import Solution

declare(
    Estimate,
    "estimate",
    "details design roles solution moments covariance parameters effects calendar data_notes "
    "pandas kinds ranges noise noise_lost retransformation direct_fit withheld",
    check=check_estimate,
)

declare(
    Design,
    "design",
    "formula state shift dense_levels matrix_names sparse_matrix constant_column constant_left",
    unsaved=("layout",),
    check=check_design,
)
declare(
    Levels,
    "levels",
    "labels reference further_references missing rare sum_to_zero local",
    check=check_levels,
)
declare(Filling, "filling", "mean gaps")
declare(Recurrence, "recurrence", "origin count alpha beta")
declare(Spline, "spline", "knots degree natural intercept")
declare(Kinds, "kinds", "held zones value_labels numbered")
declare(Roles, "roles", "weights freq cluster time unit folds sampling mean_weight trials where")
declare(
    Calendar,
    "calendar",
    "kind origin step times dates longest carried durations code local daily trading shift "
    "stride gaps per_month",
    check=check_calendar,
)

declare(Extended, "extended", "hi lo")
declare(Moments, "moments", "gram slices nobs log_precision dropped")
declare(
    Solution,
    "solution",
    "names columns residual basis coef r_inverse qty base constant norms rss route inflation "
    "cancellation aliased null minimum_norm notes",
    # Undoing the shift of the columns changes only the intercept's row.
    repeats={"r_inverse": lambda solution: (solution["basis"].hi, solution["columns"])},
)
declare(Trend, "trend", "time origin centre squares")
declare(Groups, "groups", "names levels keys trend", unsaved=("row_codes",))
declare(Effect, "effect", "groups values sets weights null")

declare(
    Covariance,
    "covariance",
    "kind label meat df coef_df unknown why_unknown clusters lags correction floor spikes "
    "automatic adjustments inverse_bread one_way ties",
)
declare(Ties, "ties", "pooled two_valued")
declare(
    JackknifeAdjustment,
    "jackknife",
    "scale group_rows mean spikes coefficients coef_df fewest thinness covariance span outside "
    "triangles",
)
declare(AnchoredDf, "anchored_df", "anchors df")
declare(Test, "test", "statistic p df df_resid note estimate se lower upper")

declare(Ranges, "ranges", "mean sd low high")
declare(Noise, "noise", "spread shape includes_mean")
declare(
    Retransformation,
    "retransformation",
    "function shift spread bends coef vcov sd_coef clear_bends",
)
declare(DirectFit, "direct_fit", "basis step covariance")
declare(Spread, "spread", "features coef bounds")
declare(Features, "spread_features", "knots columns ranges log_weight")
declare(Shape, "noise_shape", "edges sd df")

# Looking a model up imports its file, which declares its records.
list(MODELS.values())
