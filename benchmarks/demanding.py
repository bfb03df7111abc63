"""Jobs that have no peer, and that would keep people waiting: each has a target of its own."""

import signal
import time
from functools import partial

import numpy as np
from scipy.signal import lfilter

import olskit as ok
from benchmarks.race import first_call
from benchmarks.tables import markdown

KNOCK = 0.05  # seconds between signals


def timed(job, repeats=1):
    """The answer, and the least time of so many calls."""
    calls = [first_call(job) for _ in range(repeats)]
    return calls[-1].answer, min(call.seconds for call in calls)


def longest_deafness(job):
    """The job's answer, and the longest that a signal such as Ctrl-C's waited for its handler."""
    heard = [time.perf_counter()]
    previous = signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, KNOCK, KNOCK)
    try:
        answer = job()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    return answer, np.diff([*heard, time.perf_counter()]).max()


def with_factor(rows, levels):
    rng = np.random.default_rng(0)
    x, g = rng.standard_normal(rows), rng.integers(0, levels, rows)
    return {"x": x, "g": g, "y": x + rng.standard_normal(levels)[g] + rng.standard_normal(rows)}


def within(data):
    """x and the residuals once each level's mean is taken out, the slope, and the leverage."""
    g, counts = data["g"], np.bincount(data["g"])
    x, y = (data[name] - (np.bincount(g, data[name]) / counts)[g] for name in "xy")
    slope = x @ y / (x @ x)
    return x, y - slope * x, slope, 1 / counts[g] + x**2 / (x @ x)


def many_levels():
    data = with_factor(100_000, 5_000)

    def job():
        fit = ok.ols("y ~ x + C(g)", data)
        return fit, str(fit.summary())

    ((fit, _), deaf), seconds = timed(partial(longest_deafness, job))
    x, residuals, slope, leverage = within(data)
    se = np.linalg.norm(x * residuals / (1 - leverage)) / (x @ x)
    np.testing.assert_allclose([fit.coef["x"], fit.se["x"]], [slope, se], 1e-9)
    assert fit.f_p < 1e-9
    yield "fit and summary, s", seconds, 10
    yield "longest wait for Ctrl-C, s", deaf, 2


def audited(fit):
    found = fit.audit()
    str(found)  # which tries the remedies
    return found


def audit():
    data = with_factor(100_000, 2_000)
    fit, fitting = timed(partial(ok.ols, "y ~ x + C(g)", data), 2)
    found, auditing = timed(partial(audited, fit))
    assert found["homoscedasticity"].status == found["linearity"].status == "ok"
    yield f"time in fits (of {fitting:.2f} s)", auditing / fitting, 10


def gaps():
    rng, rows = np.random.default_rng(0), 20_000
    x = rng.standard_normal(rows)
    data = {"t": np.arange(rows), "x": x, "y": x + lfilter([1], [1, -0.6], rng.normal(size=rows))}
    kept, seconds = rng.random(rows) > 0.1, []
    for each in data, {name: values[kept] for name, values in data.items()}:
        fit, took = timed(partial(ok.gls, "y ~ x", each, ar=12, time="t"), 4)
        np.testing.assert_allclose([fit.coef["x"], *fit.ar_coef], [1, 0.6, *[0] * 11], atol=0.04)
        seconds.append(took)
    yield f"time over that with none missing ({seconds[0]:.2f} s)", seconds[1] / seconds[0], 3


def small_clusters():
    rng, rows = np.random.default_rng(0), 400_000
    x, y = rng.standard_normal((rows, 200)), rng.standard_normal(rows)
    fit = partial(ok.ols, x, y, cluster=np.arange(rows) // 2)
    (cr3, quick), (cr2, slow) = (timed(partial(fit, vcov=kind)) for kind in ("CR3", "CR2"))
    # Each row's leverage is near k/n, and CR3 divides its residual by √(1 − h) once more than CR2.
    np.testing.assert_allclose(np.divide(cr2.se, cr3.se), np.sqrt(1 - 201 / rows), 2e-5)
    yield f"time over CR3's ({quick:.1f} s)", slow / quick, 4


def two_ways():
    rows = 200_000
    firm, year = np.divmod(np.arange(rows), 20)
    data = with_factor(rows, 2_100) | {"firm": firm, "year": year}
    call = first_call(partial(ok.ols, "y ~ x + C(g)", data, cluster=["firm", "year"]))
    x, residuals, slope, _ = within(data)
    scores = x * residuals / (x @ x)
    one, other, both = (np.sum(np.bincount(g, scores) ** 2) for g in (firm, year, np.arange(rows)))
    np.testing.assert_allclose(call.answer.coef["x"], slope, 1e-9)
    plain = np.sqrt(max(one + other - both, one, other))  # the jackknife's is a little larger
    np.testing.assert_allclose(call.answer.se["x"], plain, 0.1)
    yield f"memory, GB (in {call.seconds:.1f} s)", call.megabytes / 1000, 1


JOBS = {
    "A factor of 5,000 levels, 100,000 rows": many_levels,
    "Audit with 2,000 levels, 100,000 rows": audit,
    "AR(12), 20,000 periods, 10% missing": gaps,
    "CR2, 400,000 × 200, 200,000 clusters": small_clusters,
    "Two-way clusters beside 2,100 levels, 200,000 rows": two_ways,
}


def table(wanted):
    ok.ols("y ~ x + C(g)", with_factor(5_000, 100)).audit()  # imports
    lines = [
        [name, what, f"{figure:.2f}" if figure <= target else f"**{figure:.2f}**", target]
        for name, job in JOBS.items()
        if wanted(name)
        for what, figure, target in job()
    ]
    return markdown(["Job", "Measure", "Figure", "At most"], lines)
