"""Generalised least squares with a known covariance: whiten the rows by its Cholesky factor."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from olskit import limits
from olskit.data.memory.columns import is_instance, is_sparse
from olskit.data.memory.tables import MemorySource
from olskit.design.block import Block
from olskit.design.sample import Sample
from olskit.errors import OlskitError
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.threads import parallel_map
from olskit.linalg.tiles import TILE, cholesky
from olskit.models.estimate import Estimate, Feature, Fitted, Phrase
from olskit.models.gaussian import PROJECTED, Projected, log_likelihood, total_squares
from olskit.models.problem import Problem
from olskit.models.records import declare
from olskit.solve.regression import regress

ASYMMETRY = 1e-8  # in a correlation: room for a matrix that was computed, not for a mistake
# A row whose variance, given the rows before it, is this small a share is a copy of them.
SINGULAR_PIVOT = 1e-13
FAINT = 1e-40  # a correlation that changes no digit, but whose products may be subnormal, and slow


@dataclass(frozen=True, eq=False)
class KnownCovarianceDetails(Projected):
    supports = PROJECTED | {Feature.SUMS_OF_SQUARES}
    whitens = given_variances = True

    log_det: float  # of Σ

    def likelihood(self, estimate: Estimate) -> tuple[float, float, float]:
        rows = estimate.nobs
        return log_likelihood(estimate, rows, self.log_det), estimate.parameters + 1, rows

    def facts(self, estimate: Estimate) -> dict[str, Phrase]:
        return {"Errors": ("covariance as given, up to scale",)}


def fit_known(problem: Problem, sigma: Any) -> Fitted:
    if problem.roles.weights is not None or problem.roles.freq is not None:
        raise OlskitError("`sigma` holds each row's variance already, so drop weights= and freq=.")
    plain, _ = problem.sample()
    whitened, log_det = whiten(plain, sigma, getattr(problem.table, "index", None))
    regression = regress(whitened, problem.solver)
    details = KnownCovarianceDetails("GLS", total_squares(regression), log_det)
    return Fitted(details, Linearised.of(regression), plain)


def whiten(sample: Sample, sigma: Any, index: Any = None) -> tuple[Sample, float]:
    """The whitened sample and log |Σ|. Σ loses the rows that the data has lost."""
    if not isinstance(sample.source, MemorySource):
        raise OlskitError("`sigma` ties every row to every other, so the data must be in memory.")
    size = sample.source.whole.size
    sigma = _checked(sigma, size, index)
    limits.check_dense(size, len(sample.names), "The whitened design", "Use fewer columns.")
    positions, rows = sample.collect(lambda block: block.densified().dense)
    if sigma.ndim == 1:
        variances = sigma[positions]
    else:
        sigma = sigma if len(positions) == size else sigma[positions][:, positions]
        variances = sigma.diagonal()
    if not (variances > 0).all() or not np.isfinite(variances).all():
        row = positions[np.argmin((variances > 0) & np.isfinite(variances))]
        raise _indefinite(f"its variance for row {row + 1:,} is not a positive number")
    scale = 1 / np.sqrt(variances)
    rows, log_det = rows * scale[:, None], float(np.log(variances).sum())
    if sigma.ndim == 2:
        factor = _whiten_sparse if is_sparse(sigma) else _whiten_dense
        rows, pivots = factor(sigma, scale, rows)
        log_det += float(np.log(pivots).sum())
    return sample.then(partial(_look_up, positions, np.ascontiguousarray(rows.T))), log_det


def _checked(sigma: Any, size: int, index: Any) -> Any:
    labelled = is_instance(sigma, "pandas", "DataFrame", "Series") and index is not None
    if labelled and len(sigma) == size and not sigma.index.equals(index):
        raise OlskitError(
            "The index of `sigma` does not match that of the data. Give it the same labels, or "
            "pass .to_numpy() to match rows by position."
        )
    if is_sparse(sigma):
        from scipy.sparse import csr_array

        sigma = csr_array(sigma, dtype=np.float64)
    else:
        try:
            sigma = np.asarray(sigma, np.float64)
        except (TypeError, ValueError) as error:
            raise OlskitError(f"`sigma` must be a matrix of numbers ({error}).") from error
    if sigma.shape not in ((size,), (size, size)):
        raise OlskitError(
            f"`sigma` has shape {sigma.shape}, but the data has {size:,} rows. Pass a {size} × "
            f"{size} matrix, counting rows with missing values, which are dropped from both."
        )
    return sigma


def _whiten_dense(sigma: Matrix, scale: Vector, rows: Matrix) -> tuple[Matrix, Vector]:
    upper = np.zeros(sigma.shape)

    def standardise(at: int) -> None:
        """A tile at a time, which stays in the cache for all of these steps."""
        down = slice(at, at + TILE)
        for across in (slice(start, start + TILE) for start in range(at, len(sigma), TILE)):
            factors = np.outer(scale[down], scale[across])
            tile = sigma[down, across] * factors
            _check_symmetric(np.abs(sigma[across, down].T * factors - tile).max())
            np.copyto(upper[down, across], tile, where=np.abs(tile) >= FAINT)

    parallel_map(standardise, range(0, len(sigma), TILE))
    root, failed = cholesky(upper, overwrite=True)
    pivots = root.diagonal() ** 2
    if failed or pivots.min() < SINGULAR_PIVOT:
        raise _indefinite("some combination of the rows has no variance, or a negative one")
    return solve_triangular(root, rows, trans="T", check_finite=False), pivots


def _whiten_sparse(sigma: Any, scale: Vector, rows: Matrix) -> tuple[Matrix, Vector]:
    """PΣPᵀ = LDLᵀ, so the whitened rows are D^(−½)·D·Lᵀ·PΣ⁻¹Z: a solve and a product."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    correlation = (diags_array(scale) @ sigma @ diags_array(scale)).tocsc()
    _check_symmetric(abs(correlation - correlation.T).max())
    try:
        lu = splu(
            correlation, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
    except RuntimeError:
        raise _indefinite("it is singular") from None
    upper = lu.U
    pivots = upper.diagonal()
    if (lu.perm_r != lu.perm_c).any() or not pivots.min() >= SINGULAR_PIVOT:
        raise _indefinite("some combination of the rows has no variance, or a negative one")
    whitened = upper @ lu.solve(rows)[np.argsort(lu.perm_c)] / np.sqrt(pivots)[:, None]
    return whitened[lu.perm_c], pivots


def _check_symmetric(difference: float) -> None:
    if not difference <= ASYMMETRY:
        raise OlskitError("`sigma` must be symmetric and finite, as a covariance matrix is.")


def _indefinite(why: str) -> OlskitError:
    return OlskitError(f"`sigma` must be positive definite, but {why}. Check how it was built.")


def _look_up(positions: Indices, columns: Matrix, block: Block) -> Block:
    return block.holding(columns.take(np.searchsorted(positions, block.positions()), axis=1).T)


declare(KnownCovarianceDetails, "gls_known", "method tss log_det")
