"""Every feature × interface × size."""

import sys
import tempfile
from collections import defaultdict
from functools import partial

import numpy as np

import olskit as ok
from benchmarks import peers
from benchmarks.features import FEATURES
from benchmarks.inputs import FILES, FRAMES, Inputs, generate, with_response
from benchmarks.outside import OLSKIT, R, process
from benchmarks.race import Race

SIZES = {"100": (100, 4), "20,000": (20_000, 12), "1M": (1_000_000, 9), "wide": (20_000, 300)}
LARGE = ("1M", "wide")
# Columns come first, since the time that a peer takes on them may stand for its other times.
IN_MEMORY = ("F array", "polars", "pandas", "C array", "float32", "sparse")
SPARSE_DENSITY = {"100": 0.5, "20,000": 0.1, "1M": 0.1, "wide": 0.02}
# The peers round their arithmetic to float32, or stop iterating early on a sparse matrix.
LOOSE = {"float32": 2e-2, "sparse": 1e-4}
IN_FLOAT32 = ("scikit-learn", "polars-ds", "glum")  # the others convert it to float64
USUAL = ("statsmodels", "scikit-learn")  # the peers to match at 100 rows
# Reading a large file takes most of any fit's time, so one feature of each kind stands for all.
FROM_LARGE_FILES = (
    *("OLS", "default errors", "default errors, clusters", "ridge", "IV", "fixed effects"),
    *("logit", "groups of 100", "rolling", "prediction intervals"),
)
# For the others, the peers make the matrix dense and take many seconds.
FROM_LARGE_SPARSE = (
    *("OLS", "default errors", "CR1", "ridge", "lasso", "lasso, 10 folds"),
    *("logit", "poisson", "gamma"),
)
WRAPPERS = {
    "LinearRegression": {},
    "Ridge": {"alpha": 10},
    "RidgeCV": {"alphas": peers.ALPHAS},
    "Lasso": {"alpha": peers.LASSO_ALPHA},
    "ElasticNet": {"alpha": peers.LASSO_ALPHA},
    "LassoCV": {"cv": 5},
}


def table(rows, width, response="number", **options):
    at = np.arange(rows)
    labels = {"fold": at % 10, "store": at // 100, "state": at * 7 % min(rows // 5, 50)}
    return with_response(generate(rows, width, **options), response) | labels


def races(wanted):
    earlier = defaultdict(dict)  # the peers' times, by job, size, arithmetic and peer
    with tempfile.TemporaryDirectory() as folder:
        for interfaces in (IN_MEMORY, (*FILES, "command")):
            for size in SIZES:
                for response in dict.fromkeys(feature.response for feature in FEATURES.values()):
                    yield from _features(wanted, size, response, interfaces, earlier, folder)
                if interfaces is IN_MEMORY:
                    yield from _wrappers(wanted, size)


def _applies(name, interface, size):
    feature, (rows, width) = FEATURES[name], SIZES[size]
    if rows * width > feature.most_cells or width > feature.most_columns:
        return False
    if interface == "command":  # whose time at 100 rows is the same, and at 1M that of the file
        return size == "20,000" and feature.flags is not None
    if interface in FILES:
        return size not in LARGE or name in FROM_LARGE_FILES
    if (name, interface) == ("feasible WLS", "sparse"):
        return False  # olskit bounds the weights of far rows and the peer does not, so they differ
    if interface == "sparse" and size in LARGE:
        return name in FROM_LARGE_SPARSE
    return interface in FRAMES or not feature.needs_formula


def _features(wanted, size, response, interfaces, earlier, folder):
    columns, in_r = None, {}
    for interface in interfaces:
        chosen = [
            name
            for name, feature in FEATURES.items()
            if feature.response == response
            and _applies(name, interface, size)
            and wanted(name, interface, size)
        ]
        if not chosen:
            continue
        if interface == "sparse":
            own, in_r = table(*SIZES[size], response, density=SPARSE_DENSITY[size]), {}
        else:
            own = columns = columns or table(*SIZES[size], response)
        if interface == "float32":
            own = own | {name: own[name].astype(np.float32) for name in own if name[0] in "xy"}
        inputs = Inputs.of("CSV" if interface == "command" else interface, own, folder)
        for name in chosen:
            feature, (ours, others) = FEATURES[name], _contestants(name, interface, inputs)
            if interface in IN_MEMORY:  # R is handed a frame in its own memory, for nothing
                for peer, code in feature.r.items():
                    code = code.replace("{terms}", inputs.terms)
                    others[peer] = in_r.setdefault((name, peer), R(own, code))
            if (interface, size) == ("float32", "wide") and name in ("poisson", "gamma"):
                del others["scikit-learn"]  # whose L-BFGS stops 4% short in single precision
            others = {peer: others[peer] for peer in _contenders(feature, size, others)}
            shared = {
                peer: earlier[name, size, _arithmetic(interface, peer), peer]
                for peer in others
                if size != "100" and interface != "command" and peer not in feature.r
            }
            if others:
                rtol = max(feature.rtol, LOOSE.get(interface, 0))
                yield Race((name, interface, size), ours, others, _target(size), rtol, shared)


def _contenders(feature, size, names):
    """Those peers that could be the fastest, or at 100 rows those that people use."""
    if size == "100":
        return [name for name in USUAL if name in names] or names
    slow = set(feature.slow_peers) if size in LARGE else set()
    if size == "wide":  # where fixest takes over four times as long as any peer in Python
        slow = slow - {"pyfixest"} | {"fixest"}
    return [name for name in names if name not in slow] or names


def _arithmetic(interface, peer):
    own = interface == "sparse" or (interface == "float32" and peer.startswith(IN_FLOAT32))
    return interface if own else "dense"


def _target(size):
    return 1.0 if size == "100" else 2.0


def _contestants(name, interface, inputs):
    feature = FEATURES[name]
    if interface != "command":
        others = {peer: partial(job, inputs) for peer, job in feature.peers.items()}
        return partial(feature.ours, ok, inputs), others

    def read(fit):
        both = np.array([list(fit["coef"].values()), list(fit["se"].values())], float)
        return both[:, 1] if name == "CR1" else both

    command = [OLSKIT, "fit", inputs.held, inputs.formula, "--json", *feature.flags.split()]
    script = [sys.executable, "-m", "benchmarks.peers", name]
    others = {p: partial(process, [*script, p, inputs.width, inputs.held]) for p in feature.peers}
    if "polars-ds" in others:  # the others take over twice as long to import
        others = {"polars-ds": others["polars-ds"]}
    return partial(process, command, read), others


def _wrappers(wanted, size):
    from sklearn import linear_model

    import olskit.sklearn

    def fit(library, name):
        model = getattr(library, name)(**WRAPPERS[name]).fit(x, columns["y"])
        return np.append(model.intercept_, model.coef_)

    columns, target = table(*SIZES[size]), _target(size)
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
