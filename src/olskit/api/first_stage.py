"""The front of a first stage."""

from dataclasses import dataclass

import numpy as np

from olskit.inference.wald import two_sided_p
from olskit.models.iv.instrument_tests import Strength
from olskit.results.tables import NamedVector


@dataclass(frozen=True, repr=False)
class FirstStage:
    """The regression of one endogenous column on the instruments and the exogenous terms."""

    coef: NamedVector
    se: NamedVector
    t: NamedVector
    p: NamedVector
    f_stat: float  # of the excluded instruments, under the fit's covariance
    f_p: float
    effective_f: float
    partial_r2: float

    @classmethod
    def of(cls, strength: Strength) -> "FirstStage":
        t = strength.coef / np.where(strength.se > 0, strength.se, np.nan)
        f = strength.f
        p = two_sided_p(t, f.df_resid) if strength.p is None else strength.p
        coef, se, t_values, p_values = (
            NamedVector(strength.names, vector) for vector in (strength.coef, strength.se, t, p)
        )
        summary = f.statistic, f.p, strength.effective_f, strength.partial_r2
        return cls(coef, se, t_values, p_values, *summary)

    def __repr__(self) -> str:
        return (
            f"FirstStage(f_stat={self.f_stat:.4g}, effective_f={self.effective_f:.4g}, "
            f"partial_r2={self.partial_r2:.3g})"
        )
