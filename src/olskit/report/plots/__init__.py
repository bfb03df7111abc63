"""Figures. This package only draws: the numbers come from `olskit.report.views`."""

from olskit.report.plots.findings import plot_audit
from olskit.report.plots.kinds import plot_fit

__all__ = ["plot_audit", "plot_fit"]
