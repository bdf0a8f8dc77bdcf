"""What a compiled backend makes of a problem: a kernel variant, and a table of column factors."""

import functools

import numpy as np

from ._metric import Metric
from ._problem import Problem
from ._rows import FLOAT32, HALVES, Array
from ._variant import CHEBYSHEV, SQUARED, Variant, formula_for


def variant_for(problem: Problem) -> Variant:
    p, squared, omit, weights, scale = problem.metric
    return _variant(p, squared, problem.work, problem.dtype, weights is None, scale is None, omit)


@functools.lru_cache(256)
def _variant(p: float, squared: bool, work: np.dtype, result: np.dtype, *flags: bool) -> Variant:
    unweighted, unscaled, omit = flags
    formula = SQUARED if squared else formula_for(p)
    lane = "float32" if work == FLOAT32 else "float64"
    weighted = not unweighted and formula != CHEBYSHEV  # a maximum only asks which are positive
    return Variant(formula, lane, result.name, weighted, not unscaled, omit, work == HALVES)


def column_factors(metric: Metric, lane: str) -> Array:
    """A row for each field of `_formulas.Column`; empty when there are no weights and no scale."""
    weights, scale = metric.weights, metric.scale
    if scale is not None:
        factors = np.ones((3, len(scale.fraction)), lane)
        factors[2] = np.where(
            np.abs(scale.exponent) < np.finfo(lane).maxexp - 4, 0, -scale.exponent
        )
        factors[1] = np.ldexp(1 / scale.fraction, np.where(factors[2], 0, -scale.exponent))
    elif weights is not None:
        factors = np.ones((3, len(weights)), lane)
    else:
        return _no_factors(lane)
    if weights is not None:
        factors[0] = weights
    return factors


@functools.cache
def _no_factors(lane: str) -> Array:
    return np.empty((3, 0), lane)
