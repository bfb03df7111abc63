"""The estimators' options, each declared once: its keyword, its default and its flag.

Nothing here imports NumPy or click, so that `olskit fit --help` is quick.
"""

from dataclasses import dataclass
from typing import Annotated, Any

ERRORS, ROWS, ORDER = "Standard errors", "Rows", "Order of the rows"
_GLS, _PENALTY = "Generalised least squares", "Ridge and lasso"
_RESISTANT = "Robust and quantile regression"

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "CR1", "CR2", "CR3", "HAC", "DK")
SOLVERS = ("auto", "normal", "qr", "svd")
#: Every model takes the first of these sets, and most take the second.
ROW_OPTIONS = ("weights", "sampling_weights", "freq", "time", "unit", "where", "drop_rows")
ERROR_OPTIONS = ("vcov", "cluster", "lags")


class Flag:
    """`usage` is as help shows it: "--vcov NAME", or "DATA" for an argument.

    A flag that `chooses` picks the model whose option it is, as `--ridge` does.
    """

    def __init__(
        self, heading: str, usage: str, text: str, *suggestions: str, chooses: bool = False
    ):
        self.heading, self.words, self.text = heading, usage.split(), text
        self.suggestions, self.chooses = suggestions, chooses


@dataclass(frozen=True)
class Options:
    """Those that models share. Each model lists the ones that it takes."""

    vcov: Annotated[
        str | None,
        Flag(
            ERRORS,
            "--vcov NAME",
            "classical, HC0 to HC3, CR1 to CR3, HAC or DK. Default auto: the jackknife over "
            "clusters or rows; HAC with --time alone; classical with --ar or --sigma.",
            "auto",
            *COVARIANCES,
        ),
    ] = None
    cluster: Annotated[
        Any, Flag(ERRORS, "--cluster COLUMNS", "One column of groups, or two: firm,year.")
    ] = None
    lags: Annotated[
        int | None, Flag(ERRORS, "--lags N", "Bartlett lags for HAC or DK. Default: cosine sums.")
    ] = None
    weights: Annotated[Any, Flag(ROWS, "--weights COLUMN", "Precisions: 1/variance.")] = None
    sampling_weights: Annotated[
        Any,
        Flag(
            ROWS,
            "--sampling-weights COLUMN",
            "Survey or inverse-probability weights, which define the population.",
        ),
    ] = None
    freq: Annotated[Any, Flag(ROWS, "--freq COLUMN", "Counts of repeated rows.")] = None
    where: Annotated[
        str | None, Flag(ROWS, "--where CONDITION", "Use only these rows: 'age >= 25 & sex == 1'.")
    ] = None
    drop_rows: Annotated[
        Any, Flag(ROWS, "--drop-rows POSITIONS", "Leave out these rows, counted from 0.")
    ] = None
    time: Annotated[
        Any, Flag(ORDER, "--time COLUMN", "Periods or dates, for lag(), diff(), HAC and --ar.")
    ] = None
    unit: Annotated[Any, Flag(ORDER, "--unit COLUMN", "Which series of a panel it is.")] = None
    solver: Annotated[
        str,
        Flag(
            "Numerics",
            "--solver NAME",
            "auto (default), normal, qr, or svd for the minimum-norm solution.",
            *SOLVERS,
        ),
    ] = "auto"

    @property
    def roles(self) -> dict[str, Any]:
        """Those that name a column or give a vector."""
        names = ("weights", "sampling_weights", "freq", "cluster", "time", "unit")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class GLSOptions:
    ar: Annotated[
        int | None, Flag(_GLS, "--ar P", "Autoregressive errors of order P.", chooses=True)
    ] = None
    method: Annotated[
        str | None,
        Flag(
            _GLS, "--method NAME", "For --ar: ml (default), reml or prais.", "ml", "reml", "prais"
        ),
    ] = None
    variance: Annotated[
        str | None,
        Flag(
            _GLS,
            "--variance TERMS",
            "Feasible WLS, with a log variance such as 'log(income)'.",
            chooses=True,
        ),
    ] = None
    sigma: Annotated[
        Any,
        Flag(
            _GLS,
            "--sigma FILE",
            "The errors' known covariance: .npy, sparse .npz or .mtx, or bare numbers in .csv "
            "or .txt.",
            chooses=True,
        ),
    ] = None


_Standardize = Annotated[
    bool, Flag(_PENALTY, "--no-standardize", "Penalise slopes in the columns' own units.")
]


@dataclass(frozen=True)
class RidgeOptions:
    alpha: Annotated[
        Any,
        Flag(
            _PENALTY,
            "--ridge ALPHA",
            "A number, several to choose from, loo or gcv.",
            *("loo", "gcv"),
            chooses=True,
        ),
    ] = "loo"
    standardize: _Standardize = True


@dataclass(frozen=True)
class LassoOptions:
    alpha: Annotated[
        Any,
        Flag(
            _PENALTY,
            "--lasso ALPHA",
            "A number, several to choose from, or cv.",
            "cv",
            chooses=True,
        ),
    ] = "cv"
    l1_ratio: Annotated[
        float, Flag(_PENALTY, "--l1-ratio R", "Below 1, --lasso is an elastic net.")
    ] = 1.0
    standardize: _Standardize = True
    folds: Annotated[
        Any, Flag(_PENALTY, "--folds N|COLUMN", "For --lasso: how many (default 10), or a column.")
    ] = 10
    seed: Annotated[int, Flag(_PENALTY, "--seed N", "Of the folds. Default 0.")] = 0
    positive: Annotated[bool, Flag(_PENALTY, "--positive", "For --lasso: no negative slope.")] = (
        False
    )


@dataclass(frozen=True)
class RobustOptions:
    method: Annotated[
        str,
        Flag(
            _RESISTANT,
            "--robust METHOD",
            "mm, which resists up to half of the rows, or huber, for outliers in y alone.",
            *("mm", "huber"),
            chooses=True,
        ),
    ] = "mm"
    seed: Annotated[int, Flag(_RESISTANT, "--seed N", "Or of the search in --robust mm.")] = 0


@dataclass(frozen=True)
class QuantileOptions:
    q: Annotated[
        Any,
        Flag(
            _RESISTANT,
            "--quantile Q",
            "Fit a quantile, such as 0.5, or several: 0.1,0.5,0.9.",
            chooses=True,
        ),
    ] = 0.5


_FAMILY = "Yes or no, counts and amounts"
_Trials = Annotated[
    Any, Flag(_FAMILY, "--trials COLUMN", "For a binomial: the trials behind each count or share.")
]
_Firth = Annotated[
    bool, Flag(_FAMILY, "--firth", "Firth's penalty, which keeps separated estimates finite.")
]


@dataclass(frozen=True)
class GLMOptions:
    family: Annotated[
        str | None,
        Flag(
            _FAMILY,
            "--family NAME",
            "A GLM: binomial, poisson, negative_binomial or gamma.",
            *("binomial", "poisson", "negative_binomial", "gamma"),
            chooses=True,
        ),
    ] = None
    link: Annotated[
        str | None,
        Flag(
            _FAMILY,
            "--link NAME",
            "For a binomial: logit (default), probit or cloglog. Other families have log.",
            *("logit", "probit", "cloglog", "log"),
        ),
    ] = None
    trials: _Trials = None
    firth: _Firth = False


#: For each model that has options of its own, the class that declares them.
OWN_OPTIONS: dict[str, type] = {
    "gls": GLSOptions,
    "ridge": RidgeOptions,
    "lasso": LassoOptions,
    "glm": GLMOptions,
    "robust": RobustOptions,
    "quantile": QuantileOptions,
}
