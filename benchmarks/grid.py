"""Every feature × interface × size."""

import sys
import tempfile
from functools import partial

import numpy as np

import olskit as ok
from benchmarks import peers
from benchmarks.features import FEATURES
from benchmarks.inputs import ARRAYS, FILES, FRAMES, Inputs, generate
from benchmarks.outside import OLSKIT, R, process
from benchmarks.race import Race

SIZES = {"100": (100, 4), "20,000": (20_000, 12), "1M": (1_000_000, 9), "wide": (20_000, 300)}
SPARSE_DENSITY = {"100": 0.5, "20,000": 0.1, "1M": 0.1, "wide": 0.02}
# The peers round their arithmetic to float32, or stop iterating early on a sparse matrix.
LOOSE = {"float32": 2e-2, "sparse": 1e-4}
USUAL = ("statsmodels", "scikit-learn")  # the peers to match at 100 rows
WRAPPERS = {
    "LinearRegression": {},
    "Ridge": {"alpha": 10},
    "RidgeCV": {"alphas": peers.ALPHAS},
    "Lasso": {"alpha": peers.LASSO_ALPHA},
    "ElasticNet": {"alpha": peers.LASSO_ALPHA},
    "LassoCV": {"cv": 5},
}


def table(rows, width, **options):
    return generate(rows, width, **options) | {"fold": np.arange(rows) % 10}


def races(wanted):
    with tempfile.TemporaryDirectory() as folder:
        for size, (rows, width) in SIZES.items():
            columns, target, in_r = table(rows, width), 1.0 if rows == 100 else 2.0, {}
            for interface in (*ARRAYS, *FRAMES, *FILES, "command"):
                chosen = {
                    name: feature
                    for name, feature in FEATURES.items()
                    if wanted(name, interface, size)
                    and rows * width <= feature.most_cells
                    and not (feature.needs_formula and interface in ARRAYS)
                }
                if not chosen:
                    continue
                own = columns
                if interface == "float32":
                    own = table(rows, width, dtype=np.float32)
                elif interface == "sparse":
                    own = table(rows, width, density=SPARSE_DENSITY[size])
                inputs = Inputs.of("CSV" if interface == "command" else interface, own, folder)
                for name, feature in chosen.items():
                    rtol = max(feature.rtol, LOOSE.get(interface, 0))
                    ours, others = _contestants(name, interface, inputs)
                    alone = not others or (name, size) == ("VIF", "wide")
                    # R is timed on a frame in memory, so it meets ours; or any, if it is alone.
                    if interface in FRAMES or (interface != "command" and alone):
                        for peer, code in feature.r.items():
                            key = name, peer, own is columns or interface
                            code = code.replace("{terms}", inputs.terms)
                            if interface not in FILES:
                                others[peer] = in_r.setdefault(key, R(own, code))
                    usual = {name: others[name] for name in USUAL if name in others}
                    others = usual if usual and rows == 100 else others
                    if others:
                        yield Race((name, interface, size), ours, others, target, rtol)
            yield from _wrappers(wanted, size, columns, target)


def _contestants(name, interface, inputs):
    feature = FEATURES[name]
    if interface != "command":
        others = {peer: partial(job, inputs) for peer, job in feature.peers.items()}
        return partial(feature.ours, ok, inputs), others
    if feature.flags is None:
        return None, {}

    def read(fit):
        both = np.array([list(fit["coef"].values()), list(fit["se"].values())], float)
        return both[:, 1] if name == "CR1" else both

    command = [OLSKIT, "fit", inputs.held, inputs.formula, "--json", *feature.flags.split()]
    script = [sys.executable, "-m", "benchmarks.peers", name]
    others = {p: partial(process, [*script, p, inputs.width, inputs.held]) for p in feature.peers}
    return partial(process, command, read), others


def _wrappers(wanted, size, columns, target):
    from sklearn import linear_model

    import olskit.sklearn

    def fit(library, name):
        model = getattr(library, name)(**WRAPPERS[name]).fit(x, columns["y"])
        return np.append(model.intercept_, model.coef_)

    x = Inputs.of("C array", columns).held
    for name in WRAPPERS:
        if wanted(name, "wrapper", size):
            peer = {"scikit-learn": partial(fit, linear_model, name)}
            yield Race(
                (name, "wrapper", size), partial(fit, olskit.sklearn, name), peer, target, 1e-2
            )
    if wanted("predict", "C array", size):
        ours = ok.ols(x, columns["y"], vcov="classical")
        theirs = linear_model.LinearRegression().fit(x, columns["y"])
        peer = {"scikit-learn": partial(theirs.predict, x)}
        yield Race(("predict", "C array", size), partial(ours.predict, x), peer, target)
