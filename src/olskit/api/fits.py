"""`Fits`: several fits from one call, each under its key."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from olskit.api.fit import Fit, savable
from olskit.data.memory.columns import is_instance
from olskit.design.learned.levels import label_text
from olskit.errors import OlskitError, UnknownKey, counted, listing, printable, warn
from olskit.habits import advice, no_attribute
from olskit.linalg.threads import serial_blas
from olskit.report.comparison import Comparison, side_by_side
from olskit.report.notes import alarms
from olskit.results import coefficients
from olskit.results.many.batch import Batch
from olskit.results.many.routing import as_array, match, new_groups
from olskit.results.many.splitting import Split
from olskit.results.result import Result
from olskit.results.store import saving
from olskit.results.store.collection import Collection
from olskit.results.tables import columns_in, frame

#: The columns of `glance`, after the keys. One that no fit defines is left out.
MEASURES = (
    *("nobs", "df_resid", "r2", "r2_adj", "r2_within", "sigma", "f_stat", "f_p"),
    *("loglik", "aic", "bic"),
)
MOST_WARNINGS = 3  # from one call, however many groups it has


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
        by: Sequence[str] = (),
    ):
        self._by = tuple(by)  # the columns whose groups make the first parts of the keys
        self._fits, self.key_names, self.failed = fits, tuple(key_names), dict(failed or {})

    def __getitem__(self, key: Any) -> Fit:
        if (key := self._spelt(key)) in self._fits:
            return self._fits[key]
        if key in self.failed:
            raise UnknownKey(f"The fit for {self._label(key)} failed. {self.failed[key]}")
        raise UnknownKey(f"There is no fit for {key!r}. The keys are {listing(map(repr, self))}.")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __contains__(self, key: Any) -> bool:
        return self._spelt(key) in self._fits

    def __reduce__(self) -> tuple[Any, ...]:
        return Fits, (dict(self._fits), self.key_names, self.failed, self._by)

    def tidy(self, level: float = 0.95) -> Any:
        """The key, and then the columns of `Fit.tidy`, for every coefficient of every fit."""
        batch, rows, others = self._parts()
        tables = {
            at: {"term": fit.names} | coefficients.coefficient_table(fit._estimate, level)
            for at, fit in others.items()
        }
        return self._stacked(tables, batch and batch.coefficient_table(rows, level))

    def glance(self) -> Any:
        """A row for each fit: its key, `nobs`, and the measures that all the fits have."""
        (batch, rows, others), tables = self._parts(), {}
        for at, fit in others.items():
            extras = fit._estimate.details.extras(fit._estimate).items()
            own = {k: [v] for k, v in extras if np.isscalar(v) and k not in self.key_names}
            tables[at] = {name: [getattr(fit, name)] for name in MEASURES} | own
        batched = batch and {n: batch.measures[n][rows] for n in MEASURES if n in batch.measures}
        every: list[Any] = [*filter(None, [batched]), *tables.values()]
        shared = [name for name in every[0] if all(name in table for table in every)]
        defined = [name for name in shared if any(t[name][0] == t[name][0] for t in every)]
        return self._stacked(tables, batched, defined)

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        by: Any = None,
        **options: Any,
    ) -> Any:
        """As `Fit.predict`, with each row sent to the fit of its group, or that which `by` gives.

        Several responses or quantiles give a column each; with `interval`, a long table of the
        key, `row`, `fit`, `se`, `lower` and `upper`.
        """
        if by is not None and not self._by:
            raise OlskitError("These fits have no groups, so by= has nothing to choose from.")

        def predicted(fit: Fit, rows: Any, options: dict[str, Any]) -> dict[str, Any]:
            found = fit.predict(rows, interval, level, **options)
            if isinstance(found, np.ndarray):
                return {"fit": found}
            if not any(is_instance(found, lib, "DataFrame") for lib in ("pandas", "polars")):
                raise OlskitError(
                    "Several fits do not predict a lazy frame together. Use fits[key].predict(new)."
                )
            return columns_in(found)

        index = new.index if is_instance(new, "pandas", "DataFrame") else None
        if self._by:
            found, index = self._routed(predicted, new, by, options, interval)
        else:
            found = {self._parts_of(key): predicted(f, new, options) for key, f in self.items()}
        pandas = index is not None or (self._pandas and not is_instance(new, "polars", "DataFrame"))
        if () in found:
            return frame(found[()], pandas, index) if interval else found[()]["fit"]
        if not interval:
            return frame(
                {", ".join(map(str, k)): t["fit"] for k, t in found.items()}, pandas, index
            )
        tables = [{"row": np.arange(len(table["fit"]))} | table for table in found.values()]
        owners = np.repeat(np.arange(len(tables)), [len(table["row"]) for table in tables])
        columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        return frame(_keyed(self.key_names[len(self._by) :], [*found], owners, columns), pandas)

    def _routed(
        self, predicted: Any, new: Any, by: Any, options: dict[str, Any], interval: str | None
    ) -> tuple[dict[Any, dict[str, Any]], Any]:
        """For each rest of a key, the predictions of all the rows; and the rows' index."""
        if new is not None:
            grouping = new_groups(next(iter(self.values()))._estimate.design, new, self._by, by)
        elif isinstance(self._fits, Pending) and self._fits.split.grouping is not None:
            grouping = self._fits.split.grouping
        if (new is None and not isinstance(self._fits, Pending)) or grouping.codes is None:
            raise OlskitError("These fits do not hold their rows. Pass the rows to predict.")
        count, keys = len(self._by), [*map(self._parts_of, self)]
        names = ("fit", "se", "lower", "upper") if interval else ("fit",)
        found = {
            rest: {name: np.full(len(grouping.codes), np.nan) for name in names}
            for rest in dict.fromkeys(key[count:] for key in keys)
        }
        for group, start in enumerate(match(grouping, [key[:count] for key in keys])):
            for rest, table in found.items():
                key = start + rest if len(self.key_names) > 1 else start[0]
                if key in self._fits:
                    own = {n: grouping.vector(n, value, group) for n, value in options.items()}
                    rows = None if new is None else grouping.data(group)
                    for name, values in predicted(self._fits[key], rows, own).items():
                        table[name][grouping.rows(group)] = values
                elif new is not None and options.get("unseen") != "nan":
                    raise OlskitError(
                        f"Row {grouping.rows(group)[0] + 1:,} has {self._label(key)}, for which "
                        'there is no fit. Pass unseen="nan" to leave such rows blank.'
                    )
        return found, getattr(grouping.table, "index", None)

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
        saving.save(Collection(self.key_names, tuple(self), estimates, *failed, self._by), path)

    if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

        def __getattr__(self, name):
            if hasattr(Fits, name):  # a property has failed, and its own error says why
                return object.__getattribute__(self, name)
            place = "attribute of several fits"
            if not name.startswith("_") and hasattr(Fit, name) and not advice(place, name):
                raise AttributeError(
                    f"'Fits' object has no attribute {name!r}. Each fit has: fits[key].{name}.",
                    name=None,
                )
            raise no_attribute(place, "'Fits' object", name)

    def __repr__(self) -> str:
        lines = [f"{counted(len(self), 'fit')} by {listing(self.key_names)}: {listing(self)}"]
        lines += [f"{self._label(key)} failed. {why}" for key, why in self.failed.items()][:5]
        return "\n".join(map(printable, lines))

    @property
    def _pandas(self) -> bool:
        if isinstance(self._fits, Pending):
            return self._fits.split.pandas
        return next(iter(self.values()))._estimate.pandas

    def _parts_of(self, key: Any) -> tuple[Any, ...]:
        return key if len(self.key_names) > 1 else (key,)

    def _spelt(self, key: Any) -> Any:
        """Dates are kept as text."""
        if isinstance(key, tuple):
            return tuple(map(self._spelt, key))
        return label_text(np.datetime64(key)) if isinstance(key, date | np.datetime64) else key

    def _named(self, key: Any) -> dict[str, Any]:
        return dict(zip(self.key_names, self._parts_of(key), strict=True))

    def _label(self, key: Any) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self._named(key).items())

    def _parts(self) -> tuple[Batch | None, Any, dict[int, Fit]]:
        """The batch and its rows, if it solved any, and the other fits by their place in order."""
        fits = self._fits
        if (
            not isinstance(fits, Pending)
            or not (batch := fits.split.batch)
            or not batch.solved.any()
        ):
            return None, None, dict(enumerate(fits.values()))
        keys, places = list(fits), np.fromiter(fits.places.values(), int)
        others = np.flatnonzero(~batch.solved[places]).tolist()
        return batch, np.flatnonzero(batch.solved), {at: fits[keys[at]] for at in others}

    def _stacked(
        self, tables: Mapping[int, Any], batched: Any, names: Sequence[str] | None = None
    ) -> Any:
        """Some fits' own tables, and one for all the rest, with each row led by its fit's key."""
        every = [*tables.values(), *filter(None, [batched])]
        sizes = [len(next(iter(table.values()))) for table in every]
        owners = np.repeat(np.fromiter(tables, int), sizes[: len(tables)])
        if batched:
            rest = np.delete(np.arange(len(self)), list(tables))
            owners = np.append(owners, np.repeat(rest, sizes[-1] // len(rest)))
        order = np.argsort(owners, kind="stable")
        columns = {n: np.concatenate([t[n] for t in every])[order] for n in names or every[0]}
        keys = [*map(self._parts_of, self)]
        return frame(_keyed(self.key_names, keys, owners[order], columns), self._pandas)


def _keyed(names: Sequence[str], keys: Sequence[Any], owners: Any, columns: Any) -> dict[str, Any]:
    """The columns, led by the parts of each row's key."""
    parts = zip(names, map(as_array, zip(*keys, strict=True)), strict=True)
    led = {f"key[{name}]" if name in columns else name: part[owners] for name, part in parts}
    return led | columns  # type: ignore[no-any-return]


class Pending(Mapping[Any, Fit]):
    """The fits of a split. One that its batch has solved is made only when it is asked for."""

    def __init__(self, split: Split):
        self.split, self.places = split, dict(zip(split.keys, range(len(split.keys)), strict=True))
        self.made: dict[Any, Fit] = {}

    def __getitem__(self, key: Any) -> Fit:
        if key not in self.made:
            self.made[key] = Fit(self.split.fit(self.places[key]))
        return self.made[key]

    def __contains__(self, key: Any) -> bool:
        return key in self.places

    def __iter__(self) -> Iterator[Any]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


def fit_many(split: Split) -> Fits:
    """Those that fail are noted, unless all do, which is the first's error."""
    pending, errors = Pending(split), {}
    left = np.flatnonzero(~split.batch.solved).tolist() if split.batch else range(len(split.keys))
    notes: dict[str, list[Any]] = {}
    for key in (split.keys[at] for at in left):
        try:
            for note in alarms(pending[key]._estimate):
                notes.setdefault(note, []).append(key)
        except OlskitError as error:
            errors[key] = error.with_traceback(None)
            del pending.places[key]
    if not pending:
        raise next(iter(errors.values()))
    by = split.grouping.groups.names if split.grouping else ()
    fits = Fits(pending, split.key_names, {key: str(e) for key, e in errors.items()}, by)
    if errors:
        which, why = listing(map(fits._label, errors), 3), next(iter(errors.values()))
        warn(f"No fit could be made for {which}: see `failed`. The first reason: {why}")
    for note, keys in list(notes.items())[:MOST_WARNINGS]:
        warn(f"For {listing(map(fits._label, keys), 3)}: {note}")
    if len(notes) > MOST_WARNINGS:
        warn(f"The fits have {counted(len(notes) - MOST_WARNINGS, 'more warning')} in their notes.")
    if split.ungrouped:
        names = listing((f"`{name}`" for name in fits.key_names[: len(by)]), last="or")
        warn(f"Left out {counted(split.ungrouped, 'row')} with no value of {names}.")
    return fits


def load(path: str | os.PathLike[str]) -> Any:
    """The `Fit` or the `Fits` that `save` wrote. Nothing in the file is executed."""
    saved = saving.load(path)
    if not isinstance(saved, Collection):
        return Fit(Result(saved))
    fits = {key: Fit(Result(e)) for key, e in zip(saved.keys, saved.estimates, strict=True)}
    return Fits(
        fits, saved.key_names, dict(zip(saved.failed, saved.reasons, strict=True)), saved.by
    )
