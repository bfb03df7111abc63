"""`Fits`: several fits from one call, each under its key."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from olskit.api.fit import Fit, savable
from olskit.data.memory.columns import is_instance
from olskit.errors import OlskitError, counted, listing, printable, warn
from olskit.linalg.threads import serial_blas
from olskit.report.comparison import Comparison, side_by_side
from olskit.results import coefficients
from olskit.results.result import Result
from olskit.results.store import saving
from olskit.results.store.collection import Collection
from olskit.results.tables import frame

#: The columns of `glance`, after the keys. One that no fit defines is left out.
MEASURES = (
    *("nobs", "df_resid", "r2", "r2_adj", "r2_within", "sigma", "f_stat", "f_p"),
    *("loglik", "aic", "bic"),
)


class UnknownKey(OlskitError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Fits(Mapping[Any, Fit]):
    """Key → `Fit`, in the order of the call.

    `key_names` head the keys in tables. With several names, each key is a tuple.
    `failed` maps the key of each fit that could not be made to the reason.
    """

    def __init__(
        self,
        fits: Mapping[Any, Fit],
        key_names: Sequence[str],
        failed: Mapping[Any, str] | None = None,
    ):
        self._fits, self.key_names, self.failed = fits, tuple(key_names), dict(failed or {})

    def __getitem__(self, key: Any) -> Fit:
        if key in self._fits:
            return self._fits[key]
        if key in self.failed:
            raise UnknownKey(f"The fit for {self._label(key)} failed. {self.failed[key]}")
        raise UnknownKey(f"There is no fit for {key!r}. The keys are {listing(map(repr, self))}.")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def tidy(self, level: float = 0.95) -> Any:
        """The key, and then the columns of `Fit.tidy`, for every coefficient of every fit."""
        tables = [
            {"term": fit.names} | coefficients.coefficient_table(fit._estimate, level)
            for fit in self.values()
        ]
        return self._stacked(tables)

    def glance(self) -> Any:
        """A row for each fit: its key, `nobs`, and the measures that its model has."""
        rows = []
        for fit in self.values():
            extras = fit._estimate.details.extras(fit._estimate).items()
            own = {k: v for k, v in extras if np.isscalar(v) and k not in self.key_names}
            rows.append({name: getattr(fit, name) for name in MEASURES} | own)
        shared = [name for name in rows[0] if all(name in row for row in rows)]
        defined = [name for name in shared if any(row[name] == row[name] for row in rows)]
        return self._stacked([{name: [row[name]] for name in defined} for row in rows])

    def predict(
        self, new: Any = None, interval: str | None = None, level: float = 0.95, **options: Any
    ) -> Any:
        """A column for each fit, named by its key. The options are those of `Fit.predict`.

        With `interval`, a long table of the key, `row`, `fit`, `se`, `lower` and `upper`.
        """
        found = [fit.predict(new, interval, level, **options) for fit in self.values()]
        pandas = is_instance(new, "pandas", "DataFrame") or (
            self._pandas and not is_instance(new, "polars", "DataFrame")
        )
        if isinstance(found[0], np.ndarray):
            index = new.index if is_instance(new, "pandas", "DataFrame") else None
            return frame(dict(zip(map(str, self), found, strict=True)), pandas, index)
        if not any(is_instance(found[0], library, "DataFrame") for library in ("pandas", "polars")):
            raise OlskitError(
                "Several fits do not predict a lazy frame together. Use fits[key].predict(new)."
            )
        tables = [
            {"row": np.arange(len(table))} | {c: table[c].to_numpy() for c in table.columns}
            for table in found
        ]
        return self._stacked(tables, pandas)

    def summary(self) -> Comparison:
        """The fits side by side."""
        names = [self._label(key) for key in self]
        return side_by_side([fit._estimate for fit in self.values()], names)

    def to_dict(self) -> dict[str, Any]:
        """The results as plain data for JSON, with None for NaN."""
        return {
            "fits": [{"key": self._named(key)} | fit.to_dict() for key, fit in self.items()],
            "failed": [{"key": self._named(k), "reason": why} for k, why in self.failed.items()],
        }

    @serial_blas()
    def save(self, path: str | os.PathLike[str]) -> None:
        """All the fits in one file, which `load` opens."""
        estimates = tuple(savable(fit) for fit in self.values())
        failed = tuple(self.failed), tuple(self.failed.values())
        saving.save(Collection(self.key_names, tuple(self), estimates, *failed), path)

    def __repr__(self) -> str:
        lines = [f"{counted(len(self), 'fit')} by {listing(self.key_names)}: {listing(self)}"]
        lines += [f"{self._label(key)} failed. {why}" for key, why in self.failed.items()][:5]
        return "\n".join(map(printable, lines))

    @property
    def _pandas(self) -> bool:
        return next(iter(self.values()))._estimate.pandas

    def _named(self, key: Any) -> dict[str, Any]:
        return dict(zip(self.key_names, key if len(self.key_names) > 1 else [key], strict=True))

    def _label(self, key: Any) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self._named(key).items())

    def _stacked(self, tables: Sequence[Mapping[str, Any]], pandas: bool | None = None) -> Any:
        """One table for each fit, end to end, each row led by its fit's key."""
        sizes = [len(next(iter(table.values()))) for table in tables]
        keys, columns = [self._named(key) for key in self], {}
        for name in self.key_names:
            values = [key[name] for key, size in zip(keys, sizes, strict=True) for _ in range(size)]
            columns[f"key[{name}]" if name in tables[0] else name] = values
        stacked = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        return frame(columns | stacked, self._pandas if pandas is None else pandas)


def fit_each(keys: Iterable[Hashable], key_names: Sequence[str], fit: Callable[[Any], Fit]) -> Fits:
    """A fit for each key. Those that fail are noted, unless all do, which is the first's error."""
    fits, errors = {}, {}
    for key in keys:
        try:
            fits[key] = fit(key)
        except OlskitError as error:
            errors[key] = error
    if errors and not fits:
        raise next(iter(errors.values()))
    result = Fits(fits, key_names, {key: str(error) for key, error in errors.items()})
    if errors:
        warn(f"No fit could be made for {listing(map(result._label, errors), 3)}: see `failed`.")
    return result


def load(path: str | os.PathLike[str]) -> Any:
    """The `Fit` or the `Fits` that `save` wrote. Nothing in the file is executed."""
    saved = saving.load(path)
    if not isinstance(saved, Collection):
        return Fit(Result(saved))
    fits = {key: Fit(Result(e)) for key, e in zip(saved.keys, saved.estimates, strict=True)}
    return Fits(fits, saved.key_names, dict(zip(saved.failed, saved.reasons, strict=True)))
