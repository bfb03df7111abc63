"""Seeded fuzzing of what reads outside text: every input gives a result or an OlskitError.

The cases run in a child process, under caps on memory and on time, so that a crash or a hang is
seen too. For a longer run: `python -m tests.test_fuzz formula 20000 1` (target, cases, seed).
"""

import gzip
import io
import json
import random
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import olskit as ok
from olskit.results.store.saving import _digest

resource = pytest.importorskip("resource")

CPU_SECONDS = 5  # for one case
MEMORY_BYTES = 2 << 30
QUICK = {"formula": 1200, "hypothesis": 1500, "table": 250, "model": 700}

_rng = np.random.default_rng(0)
DATA = {
    "y": _rng.normal(size=40),
    "x": _rng.uniform(1, 2, 40),
    "z": _rng.normal(size=40),
    "a b": _rng.normal(size=40),
    "g": np.array(list("pqrs") * 10),
    "k": np.arange(40) % 5,
    "t": np.arange(40),
}
NAMES = ["x", "z", "g", "k", "t", "`a b`"] * 3 + ["y", "é"]
NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "0.5",
    "1e308",
    "1e999",
    "1e-320",
    "99999999999999999999",
    "31",
]
FUNCTIONS = "log exp sqrt abs I center scale poly bs ns lag diff C offset Q Treatment np.log c eval"
KEYWORDS = "raw df degree knots ref k levels intercept Boundary.knots lower_bound reference"
OPERATORS = "+ + + - * : / ^ ** < == & |"
NOISE = [*"()[]`'\"~|,;=.^+-*/:\\ \n\0\x1b\ud800²", "True", "__import__", "()", "((((((("]


def expression(draw, names, depth):
    kind = draw.random() if depth else draw.random() * 0.4
    if kind < 0.4:
        return draw.choice(names if kind < 0.28 else [*NUMBERS, "'p'", "True", "."])
    parts = [expression(draw, names, depth - 1) for _ in range(draw.choice([1, 1, 2, 2, 3]))]
    if kind < 0.65:
        joined = "".join(f" {draw.choice(OPERATORS.split())} {part}" for part in parts[1:])
        return draw.choice(["{}", "({})", "-{}", "{}"]).format(parts[0] + joined)
    if kind < 0.68:
        return f"[{', '.join(parts)}]"
    parts[0] = draw.choice([parts[0], *names[:3]])
    parts[1:] = [draw.choice([p, f"{draw.choice(KEYWORDS.split())}={p}"]) for p in parts[1:]]
    return f"{draw.choice(FUNCTIONS.split())}({', '.join(parts)})"


def damaged(draw, text, noise, edits):
    """Text or bytes, with pieces inserted, cut, repeated or moved."""
    for _ in range(edits):
        at = draw.randrange(len(text) + 1)
        end = at + draw.choice([0, 0, 1, 1, 3, 20])
        other = draw.randrange(len(text) + 1)
        piece = draw.choice([draw.choice(noise)] * 4 + [text[:0], text[other : other + 9] * 2])
        text = text[:at] + piece + text[end:]
    return text[: draw.randrange(len(text) + 1)] if edits and draw.random() < 0.1 else text


def formula(draw, folder):
    response = draw.choice(["y"] * 5 + [expression(draw, NAMES, 1)])
    text = f"{response} ~ {expression(draw, NAMES, draw.randint(1, 3))}"
    text += draw.choice(
        [""] * 6 + [" | g", " | g:k", " | z ~ t", f" | {expression(draw, NAMES, 1)}"]
    )
    text = damaged(draw, text, NOISE, draw.choice([0, 0, 0, 1, 3]))
    estimator = ok.iv if text.count("~") > 1 else ok.ols
    return text, lambda: use(estimator(text, DATA, time="t"))


@cache
def aliased_fit():
    return ok.ols("y ~ x * g + poly(z, 2) + `a b` + I(2*x)", DATA)


def hypothesis(draw, folder):
    names = aliased_fit().names

    def side():
        terms = [
            draw.choice(["{1}", "{0}*{1}", "{1}/{0}", "{0}"]) for _ in range(draw.randint(1, 3))
        ]
        linear = " - ".join(t.format(draw.choice(NUMBERS), draw.choice(names)) for t in terms)
        return draw.choice([linear] * 4 + [expression(draw, names, 2)])

    equations = (" = ".join(side() for _ in range(draw.randint(1, 3))) for _ in range(2))
    text = damaged(
        draw, ", ".join(list(equations)[: draw.randint(1, 2)]), NOISE, draw.choice([0, 0, 2])
    )
    return text, lambda: str(aliased_fit().test(text))


CELLS = [
    *(b'"', b'""', b",", b";", b"\t", b"|", b"\n", b"\r", b"\r\n", b"\0", b"\xff", b"\xef\xbb\xbf"),
    *(b" ", b"NA", b"inf", b"1e999", b"1,234", b"-", b"2024-02-30", b"true", b"9" * 400, b"Total"),
    *(b"\xc2\xa0", b"#", b"x", b"y", b"e", b"."),
]


def table(draw, folder):
    frame = pl.DataFrame({name: DATA[name][:12] for name in ("y", "x", "g", "k")})
    frame = frame.with_columns(d=pl.date(2024, pl.col("k") + 1, 13))
    suffix = draw.choice([".csv"] * 8 + [".csv.gz", ".parquet"])
    separator = draw.choice(",;\t|")
    content = frame.write_csv(
        separator=separator,
        float_precision=draw.choice([2, 3]),
        decimal_comma=separator == ";",
        quote_style=draw.choice(["necessary", "always"]),
    ).encode()
    if suffix == ".parquet":
        frame.write_parquet(buffer := io.BytesIO())
        content = bytearray(buffer.getvalue())
        content[draw.randrange(len(content))] = draw.randrange(256)
    else:
        content = gzip.compress(content, mtime=0) if suffix == ".csv.gz" else content
        content = damaged(draw, content, CELLS, draw.choice([1, 1, 2, 5]))
    path = folder / f"table{suffix}"
    path.write_bytes(content)
    text = draw.choice(["y ~ x", "y ~ x + g", "y ~ .", "y ~ C(k) + d", "y ~ x | g"])
    return (text, suffix, bytes(content)), lambda: str(ok.ols(text, path))


@cache
def saved(folder):
    fits = [
        ok.ols("y ~ poly(x, 2) + bs(z, df=4) + scale(t) + g + I(0*x)", DATA, cluster="k"),
        ok.ols("y ~ x | g + k", DATA, weights="x"),
        ok.iv("y ~ 1 | x ~ z + t", DATA),
        ok.gls("y ~ lag(x)", DATA, ar=2, time="t"),
        ok.gls("y ~ x", DATA, variance="z"),
        ok.ridge("y ~ x + g", DATA, alpha=[1, 2]),
        ok.lasso("y ~ x + z", DATA, alpha=0.01),
    ]
    for at, fit in enumerate(fits):
        fit.save(folder / f"{at}.json")
    return [(folder / f"{at}.json").read_bytes() for at in range(len(fits))]


VALUES = [None, True, 0, -1, 3, 10**9, 10**30, 0.5, 1e308, "", "x", "nan", "U999999999", [], {}]
VALUES += [[10**9, 10**9], [[]], {"type": "formula", "text": "y ~ (x+z+t)^9", "dot": []}]


def model(draw, folder):
    content = draw.choice(saved(folder))
    if draw.random() < 0.1:
        content = damaged(draw, content, CELLS, 1)
        edit = content
    else:  # an edit that the checksum cannot reveal
        document = json.loads(content)
        holder, key, route = document, "model", []
        while isinstance(child := holder[key], dict | list) and child:
            if route and draw.random() < 0.15:
                break
            holder = child
            key = draw.choice(list(child) if isinstance(child, dict) else range(len(child)))
            route.append(key)
        sibling = draw.choice(list(holder.values()) if isinstance(holder, dict) else holder)
        holder[key] = value = draw.choice([*VALUES, sibling, sibling, ...])
        if value is ...:
            del holder[key]
        edit = (saved(folder).index(content), route, str(value)[:80])
        content = json.dumps(document | {"sha256": _digest(document["model"])}).encode()
    (folder / "model.json").write_bytes(content)
    return edit, lambda: use(ok.load(folder / "model.json"))


def use(fit):
    str(fit), str(ok.compare(fit)), json.dumps(fit.to_dict(), allow_nan=False)
    fit.predict(DATA)
    fit.predict(DATA, "prediction")


class TooSlow(BaseException):
    pass


def too_slow(*_):
    raise TooSlow


def fuzz(target, cases, seed):
    """How many cases gave a result and a refusal, and one example of each other outcome."""
    outcome = {"results": 0, "refusals": 0, "faults": {}}
    signal.signal(signal.SIGPROF, too_slow)
    with tempfile.TemporaryDirectory() as folder:
        for case in range(cases):
            shown, run = globals()[target](random.Random(f"{seed} {case}"), Path(folder))
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            try:
                run()
                outcome["results"] += 1
            except ok.OlskitError:
                outcome["refusals"] += 1
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                frames = traceback.extract_tb(error.__traceback__)
                last = [frame for frame in frames if "olskit" in frame.filename][-1:] or frames
                place = (
                    f"{type(error).__name__} at {Path(last[-1].filename).name}:{last[-1].lineno}"
                )
                outcome["faults"].setdefault(place, f"case {case}: {shown!a}: {error!a}"[:700])
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    return outcome


@pytest.mark.parametrize("target", QUICK)
def test_any_input_gives_a_result_or_an_olskit_error(target):
    command = [sys.executable, "-m", "tests.test_fuzz", target, str(QUICK[target]), "0"]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=Path(__file__).parents[1], timeout=300
    )
    assert done.returncode == 0, done.stderr[-2000:]
    outcome = json.loads(done.stdout)
    assert outcome["faults"] == {}
    assert min(outcome["results"], outcome["refusals"]) > QUICK[target] / 50


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    print(json.dumps(fuzz(sys.argv[1], int(sys.argv[2]), sys.argv[3]), indent=1))
