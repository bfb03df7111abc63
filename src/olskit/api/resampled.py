"""`Resampled`: the front of a bootstrap or placebo test."""

from dataclasses import asdict, dataclass
from typing import Any

from olskit.errors import warn
from olskit.report import resampling as wording
from olskit.report.plain_data import plain
from olskit.results.resampling import Resampling


@dataclass(frozen=True, repr=False)
class Resampled(Resampling):
    """What `Fit.bootstrap` and `Fit.placebo` give: `p`, `lower`, `upper`, and what was drawn."""

    @classmethod
    def of(cls, test: Resampling) -> "Resampled":
        for note in wording.alarms(test):
            warn(note)
        return cls(**asdict(test))

    @property
    def notes(self) -> list[str]:
        return wording.notes(self)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for NaN and for an end that is unbounded."""
        return dict(plain(asdict(self)), notes=self.notes)

    def __repr__(self) -> str:
        return wording.text(self)
