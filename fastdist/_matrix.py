"""Distance matrices: whole, condensed, row against row, and in blocks."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Unpack

from ._compute import (
    fill_condensed,
    fill_matrix,
    fill_paired,
    fill_stacks,
    iterate_blocks,
    stack_shape,
)
from ._inputs import is_lazy
from ._metric import MetricName
from ._out import check_out, flush, out_array
from ._problem import Options, Problem, as_sets, prepare, whole_number
from ._rows import Array, Rows
from ._small import small_cdist, small_pdist
from ._triangle import condensed_length


def cdist(
    XA: Any,
    XB: Any = None,
    metric: MetricName = "minkowski",
    *,
    out: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Compute the distance between each row of `XA` and each row of `XB`.

    The distance is ``(sum(w * (abs(x - y) / scale) ** p)) ** (1 / p)``, and for ``p = inf`` the
    largest ``abs(x - y) / scale`` among the columns with a positive weight.

    Parameters
    ----------
    XA : array_like, shape (..., m, d)
        An array, table, tensor, sparse matrix or Dask array. Leading axes broadcast.
    XB : array_like, shape (..., n, d), optional
        Without it, the result is the square matrix of `XA`, with zeros on its diagonal.
    metric : str
        "minkowski", "euclidean", "sqeuclidean", "cityblock", "chebyshev" or "seuclidean", one
        of their aliases, or the fastdist function of that name.
    out : ndarray, optional
        A C-contiguous array or `numpy.memmap` to fill and return. Its dtype acts as `dtype`.
    p : float
        For "minkowski" only: any number above 0, or inf. The default is 2.
    w : array_like or dict, optional
        Weights, finite and not negative. A zero removes its column.
    scale : array_like, dict or {"std", "range", "mad"}, optional
        What each column's differences are divided by. A name is fitted on `XA`, and is refused
        when there is an `XB`: see `column_scale`.
    V : array_like or dict, optional
        For "seuclidean" only: variances. The default is those of all the rows passed in.
    nan_policy : {"propagate", "omit", "raise"}
        Whether a missing cell makes its pairs NaN, is skipped and made up for, or is an error.
    dtype : {float32, float64}, optional
        Of the result. The default is float32 for float32 and float16 rows, else float64.
    workers : int, optional
        Threads. The default, and -1, is every CPU that this process may use.
    progress : bool
        Show a progress bar.
    backend : {"auto", "numba", "numpy", "cuda"}
        "auto" runs where the data lives.

    Returns
    -------
    ndarray, shape (..., m, n)
        Or a tensor, device array or Dask array, if that is what came in.

    Examples
    --------
    >>> import fastdist
    >>> fastdist.cdist([[0, 0], [3, 4]], [[3, 0]], p=1)
    array([[3.],
           [4.]])
    """
    if out is None and (result := small_cdist(XA, XB, metric, options)) is not None:
        return result
    if is_lazy(XA) or is_lazy(XB):
        from . import _dask

        return _dask.cdist(XA, XB, metric, out, options)
    sets = as_sets(XA, XB, ("XA", "XB"), stacks=True)
    x, y = sets[0], sets[-1]
    if x.stack or y.stack:
        return _compute(fill_stacks, stack_shape(x, y), sets, metric, out, options)
    return _compute(fill_matrix, (len(x), len(y)), sets, metric, out, options)


def pdist(
    X: Any, metric: MetricName = "minkowski", *, out: Any = None, **options: Unpack[Options]
) -> Any:
    """Compute the distances between the rows of `X`, as SciPy's condensed vector.

    The pairs come in the order (0, 1), (0, 2), ..., (1, 2), ... The options are those of `cdist`.

    Examples
    --------
    >>> import fastdist
    >>> fastdist.pdist([[0, 0], [3, 4], [3, 0]])
    array([5., 3., 4.])
    """
    if out is None and (result := small_pdist(X, metric, options)) is not None:
        return result
    sets = as_sets(X, None, ("X", "Y"))
    return _compute(fill_condensed, (condensed_length(len(sets[0])),), sets, metric, out, options)


def paired(
    X: Any, Y: Any, metric: MetricName = "minkowski", *, out: Any = None, **options: Unpack[Options]
) -> Any:
    """Compute the distance between row i of `X` and row i of `Y`, for each i.

    The options are those of `cdist`.

    Examples
    --------
    >>> import fastdist
    >>> fastdist.paired([[0, 0], [1, 1]], [[3, 4], [1, 2]])
    array([5., 1.])
    """
    if Y is None:
        raise TypeError("paired needs two sets of rows, got None for Y")
    x, y = sets = as_sets(X, Y, ("X", "Y"))
    if len(x) != len(y):
        raise ValueError(f"X and Y must have the same number of rows, got {len(x)} and {len(y)}")
    return _compute(fill_paired, (len(x),), sets, metric, out, options)


def blocks(
    XA: Any,
    XB: Any = None,
    metric: MetricName = "minkowski",
    *,
    max_bytes: int = 64 << 20,
    **options: Unpack[Options],
) -> Iterator[tuple[slice, Any]]:
    """Iterate over the matrix of `cdist` in bands of whole rows.

    Each item is ``(rows, block)``, where `block` is a fresh array that equals
    ``cdist(XA, XB)[rows]``. It takes at most `max_bytes`, but has at least one row. The other
    options are those of `cdist`.

    Examples
    --------
    >>> import fastdist
    >>> for rows, block in fastdist.blocks([[0], [1], [5]], max_bytes=48):
    ...     print(rows.start, rows.stop, block.sum(axis=1))
    0 2 [6. 5.]
    2 3 [9.]
    """
    if isinstance(max_bytes, float) and math.isfinite(max_bytes):
        max_bytes = int(max_bytes)  # as in max_bytes=1e9
    max_bytes = whole_number(max_bytes, "max_bytes")
    problem = prepare(as_sets(XA, XB, ("XA", "XB")), metric, **options)
    return ((rows, problem.wrap(block)) for rows, block in iterate_blocks(problem, max_bytes))


def _compute(
    fill: Callable[[Problem, Array], None],
    shape: tuple[int, ...],
    sets: list[Rows],
    metric: MetricName,
    out: Any,
    options: Options,
) -> Any:
    pooled_variance = fill is not fill_paired
    if out is None:
        problem = prepare(sets, metric, pooled_variance, **options)
        result = problem.x.empty(shape, problem.dtype)
        fill(problem, result)
        return problem.wrap(result)
    result, form = out_array(out, sets[0])
    if options.get("dtype") is None:
        options["dtype"] = form.dtype
    problem = prepare(sets, metric, pooled_variance, **options)
    check_out(form, shape, problem.dtype, [*(rows.data for rows in sets), *options.values()])
    fill(problem, result)
    flush(result)
    return out
