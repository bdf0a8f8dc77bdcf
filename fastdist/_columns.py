"""Column scales for the caller to keep."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ._inputs import as_rows
from ._metric import require
from ._rows import Array
from ._scale import check_method, fit_scale


def column_scale(X: Any, method: str = "std") -> Array | dict[Hashable, float]:
    """Fit a scale to each column of `X`, to pass as `scale` to other calls.

    Missing cells are skipped. A column without two different values gets 1.

    Parameters
    ----------
    X : array_like, shape (n, d)
    method : {"std", "range", "mad"}
        The standard deviation (ddof=1), the maximum less the minimum, or the median absolute
        deviation from the median. Where that is 0, the mean of those deviations is taken.

    Returns
    -------
    ndarray of shape (d,), or for a table a dict by column name

    Examples
    --------
    >>> import fastdist
    >>> fastdist.column_scale([[1, 100, 7], [3, 500, 7]], "range")
    array([  2., 400.,   1.])
    """
    check_method(method)
    rows = as_rows(X, "X", stacks=True)
    scale = fit_scale([rows], method).values()
    expected = f"within the range of {scale.dtype} (scale={method!r} has no such limit)"
    require((scale > 0) & (scale < np.inf), scale, "a scale", expected, rows)
    if rows.names is None or len(set(rows.names)) < rows.width:
        return scale
    return dict(zip(rows.names, scale.tolist(), strict=True))
