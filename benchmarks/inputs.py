"""One generated table, offered through each interface that users call."""

from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path

import numpy as np

from benchmarks.race import CONVERTING

ARRAYS = ("C array", "F array", "float32", "sparse")
FRAMES = ("pandas", "polars")
FILES = ("CSV", "Parquet")


def generate(rows, width, seed=0, density=1.0, dtype=np.float64):
    """y, x1 … xk, a weight w, a cluster g, a time t, a period p and an instrument z for x1."""
    rng = np.random.default_rng([seed, rows, width])
    x = rng.standard_normal((width, rows)) * rng.uniform(0.5, 3, (width, 1))
    x += rng.normal(size=(width, 1))
    if density < 1:
        x *= rng.random(x.shape) < density
    x = x.astype(dtype)
    slopes = rng.normal(size=width) * (rng.random(width) < 0.7)
    slopes[0] = 1
    y = 2 + slopes @ x + rng.standard_normal(rows) * np.exp(x[0] / 10)
    return {f"x{j + 1}": column for j, column in enumerate(x)} | {
        "y": y.astype(dtype),
        "w": rng.uniform(0.5, 2, rows),
        "g": rng.permutation(rows) % (rows // 10),
        "t": np.arange(rows),
        "p": rng.permutation(rows) % min(rows // 4, 500),
        "z": x[0] + rng.standard_normal(rows),
    }


def with_response(columns, kind):
    """The table with y of another kind, which follows the same regressors."""
    if kind == "number":
        return columns
    rng, x = np.random.default_rng(2), [v for name, v in columns.items() if name[0] == "x"]
    linear = sum(map(np.multiply, x, rng.normal(size=len(x)).tolist())).astype(float)
    linear = (linear - linear.mean()) / linear.std()
    draws = {
        "event": lambda: rng.logistic(size=len(linear)) < linear - 1,
        "count": lambda: rng.poisson(np.exp(0.5 + linear / 2) * rng.gamma(2, 0.5, len(linear))),
        "amount": lambda: rng.gamma(2, np.exp(3 + linear / 2)),
        "outliers": lambda: columns["y"] + rng.standard_t(2, len(linear)),
    }
    return columns | {"y": draws[kind]().astype(columns["y"].dtype)}


def _converting(method):
    @wraps(method)
    def timed(*arguments, **options):
        with CONVERTING:
            return method(*arguments, **options)

    return timed


@dataclass
class Inputs:
    """What the user holds. Whatever a tool needs beyond that counts towards its time."""

    interface: str
    width: int
    held: object  # a matrix, a frame or a path
    vectors: dict  # beside a matrix

    @classmethod
    def of(cls, interface, columns, folder=None):
        import polars as pl

        width = sum(name[0] == "x" for name in columns)
        if interface in ARRAYS:
            held = np.column_stack([columns[f"x{j + 1}"] for j in range(width)])
            if interface == "sparse":
                from scipy.sparse import csr_array

                held = csr_array(held)
            held = np.asfortranarray(held) if interface == "F array" else held
            return cls(interface, width, held, columns)
        held = pl.DataFrame(columns)
        if interface in FILES:
            path = Path(folder) / f"{held.height}x{width}.{interface.lower()}"
            (held.write_csv if interface == "CSV" else held.write_parquet)(path)
            held = path
        return cls(interface, width, held.to_pandas() if interface == "pandas" else held, {})

    @cached_property
    def names(self):
        return [f"x{j + 1}" for j in range(self.width)]

    @cached_property
    def terms(self):
        return " + ".join(self.names)

    @cached_property
    def formula(self):
        return f"y ~ {self.terms}"

    def fit(self, estimator, **options):
        """Call an olskit estimator. Options may name the table's columns."""
        if self.interface not in ARRAYS:
            return estimator(self.formula, self.held, **options)
        for role in options.keys() & {"weights", "cluster", "time", "folds", "by"}:
            options[role] = self.vectors.get(options[role], options[role])
        return estimator(self.held, self.vectors["y"], **options)

    @_converting
    def polars(self, *extra):
        import polars as pl

        names = [*self.names, "y", *extra]
        if self.interface in FILES:
            scan = pl.scan_csv if self.interface == "CSV" else pl.scan_parquet
            return scan(self.held).select(names).collect()
        if self.interface in FRAMES:
            return self.held if self.interface == "polars" else pl.from_pandas(self.held[names])
        x, *rest = self.arrays(*extra)
        return pl.DataFrame(dict(zip(names, [*x.T, *rest], strict=True)))

    @_converting
    def pandas(self, *extra):
        return self.held if self.interface == "pandas" else self.polars(*extra).to_pandas()

    @_converting
    def arrays(self, *extra, sparse=False):
        """X, y and the other columns asked for."""
        if self.interface in ARRAYS:
            x = self.held.toarray() if self.interface == "sparse" and not sparse else self.held
            return x, *(self.vectors[name] for name in ("y", *extra))
        frame = self.held if self.interface == "pandas" else self.polars(*extra)
        return frame[self.names].to_numpy(), *(frame[name].to_numpy() for name in ("y", *extra))
