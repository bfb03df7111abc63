"""What a table for a paper shows, under which labels, and to how many decimals."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from olskit.errors import OlskitError, unknown_name
from olskit.formula.terms import term_label
from olskit.models.estimate import Estimate
from olskit.report.layouts import TableRows
from olskit.report.numbers import number

STAR_LEVELS = (0.05, 0.01, 0.001)
MOST_DECIMALS = 15
#: Rows of statistics also answer to the names that `Fit` gives them.
_ATTRIBUTES = {
    "nobs": "Rows",
    "r2": "R²",
    "r2_adj": "Adjusted R²",
    "r2_within": "Within R²",
    "sigma": "Residual sd",
    "vcov": "Standard errors",
    "method": "Estimator",
}


@dataclass(frozen=True)
class TableStyle:
    stars: tuple[float, ...] = ()  # from the largest
    keep: tuple[str, ...] | None = None
    drop: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    digits: int | None = None
    shown: tuple[str, ...] | None = None  # the statistics, if not all
    added: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, stars: Any, keep: Any, drop: Any, labels: Any, digits: Any, rows: Any
    ) -> "TableStyle":
        """From the arguments of `compare`."""
        if labels is not None and not isinstance(labels, Mapping):
            raise OlskitError('labels maps names to what is shown, as in {"educ": "Schooling"}.')
        whole = isinstance(digits, Integral) and 0 <= int(digits) <= MOST_DECIMALS
        if digits is not None and not whole:
            raise OlskitError(f"digits counts decimals, from 0 to {MOST_DECIMALS}, not {digits!r}.")
        items = [rows] if isinstance(rows, Mapping) else _listed(() if rows is None else rows)
        own = [item for item in items if isinstance(item, Mapping)]
        chosen = tuple(str(item) for item in items if not isinstance(item, Mapping))
        return cls(
            _star_levels(stars),
            None if keep is None else tuple(map(str, _listed(keep))),
            () if drop is None else tuple(map(str, _listed(drop))),
            {str(name): str(label) for name, label in (labels or {}).items()},
            digits,
            None if rows is None or isinstance(rows, Mapping) else chosen,
            {str(label): cells for item in own for label, cells in item.items()},
        )

    def number(self, value: float, significant: int = 4) -> str:
        if self.digits is None or not math.isfinite(value):
            return number(value, significant)
        return f"{value:z,.{self.digits}f}"

    def coefficients(self, fits: Sequence[Estimate]) -> list[str]:
        """The names to show: in the order of `keep`, or else of the fits."""
        names = list(dict.fromkeys(name for fit in fits for name in fit.solution.names))
        if self.keep is None and not self.drop:
            return names
        owners = _owners(fits)

        def matches(patterns: Iterable[str]) -> dict[str, None]:
            return dict.fromkeys(n for p in patterns for n in _matching(p, names, owners))

        dropped = matches(self.drop)
        return [n for n in (names if self.keep is None else matches(self.keep)) if n not in dropped]

    def label(self, name: str) -> str:
        """A variable's label also serves in its products and for its levels."""
        if name in self.labels or not self.labels:
            return self.labels.get(name, name)
        parts = re.split(r":(?![^\[(]*[\])])", name)
        labelled = [self._part(part) for part in parts]
        return name if labelled == parts else " × ".join(labelled)

    def _part(self, part: str) -> str:
        found = re.fullmatch(r"(C\(([^,()]*).*?\)|[^\[]*)\[(?:T\.)?(.*)\]", part)
        if part not in self.labels and found:
            for variable in filter(self.labels.__contains__, found.group(1, 2)):
                return f"{self.labels[variable]}: {found[3]}"
        return self.labels.get(part, part)

    def statistics(self, rows: TableRows, count: int) -> TableRows:
        """The user's own rows, and then the chosen ones of `rows`, for `count` fits."""
        if self.shown is not None:
            known = {row[0].casefold(): row for row in rows}
            for name in self.shown:
                if _ATTRIBUTES.get(name, name).casefold() not in known:
                    raise unknown_name("row", name, [row[0] for row in rows])
            rows = [known[_ATTRIBUTES.get(name, name).casefold()] for name in self.shown]
        else:
            rows = [row for row in rows if set(row[1:]) != {"-"}]
        own = []
        for label, given in self.added.items():
            if len(cells := _listed(given)) != count:
                raise OlskitError(f"There are {count} fits, so give {label!r} {count} cells.")
            own.append([label, *map(self._cell, cells)])
        return own + [[self._statistic(label), *cells] for label, *cells in rows]

    def _statistic(self, label: str) -> str:
        factor = label.removesuffix(" effects")
        if label not in self.labels and factor != label:
            return f"{self.label(factor)} effects"
        return self.labels.get(label, label)

    def _cell(self, value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, Integral):
            return str(value)
        if isinstance(value, Real):
            return self.number(float(value))
        return "" if value is None else str(value)


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _star_levels(stars: Any) -> tuple[float, ...]:
    if stars is None or isinstance(stars, bool):
        return STAR_LEVELS if stars else ()
    levels = _listed(stars)
    if not all(isinstance(level, Real) and 0 < float(level) < 1 for level in levels):
        raise OlskitError("stars is True, or p-values between 0 and 1, such as (0.1, 0.05, 0.01).")
    return tuple(sorted(set(map(float, levels)), reverse=True))


def _owners(fits: Sequence[Estimate]) -> dict[str, set[str]]:
    """Each coefficient's term, and the column that a term of one variable is made from."""
    owners: dict[str, set[str]] = {}
    for layout in (fit.design.layout for fit in fits):
        for term, columns in layout.terms.items():
            read = {n.label for n in term[0].walk() if n.kind == "name"} if len(term) == 1 else ()
            for at in columns:
                owners.setdefault(layout.names[at], set()).update([term_label(term), *read])
    return owners


def _matching(pattern: str, names: list[str], owners: dict[str, set[str]]) -> list[str]:
    """A coefficient, else a term or a column, else a pattern in which `*` is any text."""
    if pattern in names:
        return [pattern]
    wild = re.compile(re.sub(r"(\\\*)+", ".*", re.escape(pattern)), re.DOTALL)
    found = [name for name in names if pattern in owners.get(name, ())]
    if found := found or list(filter(wild.fullmatch, names)):
        return found
    raise unknown_name("coefficient", pattern, names)
