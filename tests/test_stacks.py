import numpy as np
import pytest
from support import assert_same, nan, points

import fastdist


def stack(*shape):
    return points(int(np.prod(shape[:-1])), shape[-1]).reshape(shape)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((5, 4, 3), (5, 37, 3)),
        ((2, 1, 9, 3), (3, 2, 3)),
        ((4, 3), (2, 5, 3)),
        ((2, 300, 90), (400, 90)),
        ((0, 4, 3), (1, 2, 3)),
        ((2, 4, 0), (2, 3, 0)),
    ],
)
def test_leading_axes_broadcast(backend, first, second):
    X, Y = stack(*first), stack(*second)
    D = fastdist.cdist(X, Y, p=1, backend=backend)
    axes = np.broadcast_shapes(first[:-2], second[:-2])
    assert D.shape == (*axes, first[-2], second[-2])
    for index in np.ndindex(axes):
        x, y = (np.broadcast_to(a, axes + a.shape[-2:])[index] for a in (X, Y))
        assert_same(D[index], fastdist.cdist(x, y, p=1, backend=backend))
    assert fastdist.verify(D, X, Y, p=1, sample=999)


def test_one_stack_on_threads():
    X = stack(3000, 20, 3).astype("f2")
    X[5, 5] = nan
    D, scale = fastdist.cdist(X, scale="std"), fastdist.column_scale(X)
    for s in 0, 5, 1777, 2999:
        assert_same(D[s], fastdist.cdist(X[s], scale=scale))


def test_axes_that_do_not_broadcast():
    with pytest.raises(ValueError, match=r"\(2,\) and \(3,\)"):
        fastdist.cdist(stack(2, 4, 3), stack(3, 4, 3))
