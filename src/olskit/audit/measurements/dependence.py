"""Whatever ties the rows together, and how much less the other tests should therefore believe."""

from dataclasses import dataclass

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL, WRONG_SE
from olskit.audit.measurements.clusters import Clusters, examine_clusters, grouping
from olskit.audit.measurements.passes import Measurements
from olskit.audit.measurements.serial import Serial, examine_serial
from olskit.audit.measurements.shocks import Shocks, examine_shocks
from olskit.errors import OlskitError
from olskit.inference.wald import Test, f_test


@dataclass(frozen=True)
class Dependence:
    serial: Serial | None
    clusters: Clusters | None
    shocks: list[Shocks]  # of groupings that the fit does not allow for
    obstacle: str = ""  # why a time or a group that was given could not be used

    def of_curvature(self, test: Test) -> Test:
        """A slow wander or a group's shared shock looks like a curve."""
        factor, df = 1.0, test.df_resid
        if self.serial is not None:
            factor = _long_run(self.serial.clean.rho * self.serial.curvature_rho)
            df /= factor
        if (clusters := self.clusters) is not None and clusters.curvature_inflation > 1:
            spare = max(clusters.count - 1 - test.df, 1)
            factor = max(factor, clusters.curvature_inflation * clusters.count / spare)
            df = min(df, spare)
        return f_test(test.statistic / max(factor, self.of_shocks), test.df, df)

    @property
    def of_shocks(self) -> float:
        """What groups that the fit ignores do to a slope's variance, and so to a curve's."""
        ratios = (float(each.ratio.max()) for each in self.shocks if each.p < LEVEL)
        return max((ratio**2 for ratio in ratios if ratio >= WRONG_SE), default=1.0)

    @property
    def of_means(self) -> float:
        """At its worst for a column that is as persistent, or as shared, as the errors."""
        factor = _long_run(self.serial.clean.rho) if self.serial else 1.0
        if self.clusters is not None:
            factor = max(factor, 1 + (self.clusters.size - 1) * self.clusters.within)
        return factor

    @property
    def of_squares(self) -> float:
        """The squares of normal errors have the square of their correlation."""
        factor = _long_run(self.serial.clean.rho**2) if self.serial else 1.0
        if self.clusters is not None:
            factor = max(factor, 1 + (self.clusters.size - 1) * self.clusters.within**2)
        return factor


def _long_run(rho: float) -> float:
    """The variance of a mean of AR(1) terms, over that of independent ones."""
    return (1 + rho) / (1 - rho) if rho > 0 else 1.0


def examine_dependence(audited: AuditedFit, measured: Measurements) -> Dependence:
    serial, clusters, obstacle = None, None, ""
    # The fit did not need these columns to be in order, or to have two groups, so it may be fine.
    try:
        serial = examine_serial(audited, measured) if audited.roles.time else None
    except OlskitError as error:
        obstacle = str(error)
    try:
        clusters = examine_clusters(audited, measured) if grouping(audited) else None
    except OlskitError as error:
        obstacle = obstacle or str(error)
    return Dependence(serial, clusters, examine_shocks(audited, measured), obstacle)
