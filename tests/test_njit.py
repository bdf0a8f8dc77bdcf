import numba
import numpy as np
import pytest
from support import EXPONENTS, assert_same, nan, points

import fastdist
from fastdist import chebyshev, cityblock, euclidean, seuclidean, sqeuclidean


@numba.njit(fastmath=True)
def minkowski(u, v, p):
    return fastdist.minkowski(u, v, p)


def test_any_p_gives_the_bits_of_cdist_even_under_fastmath():
    X = points(5, 150)
    X[1, 7], X[2], X[3] = nan, X[2] * 1e300, X[0]
    for p in EXPONENTS:
        found = np.array([minkowski(X[0], row, float(p)) for row in X])
        assert_same(found, fastdist.cdist(X[:1], X, p=p)[0])


def test_named_functions_weights_integers_and_strides():
    def everything(u, v, w):
        plain = cityblock(u, v), chebyshev(u[::2], v[::2]), sqeuclidean(u, v)
        return (*plain, euclidean(u, v, w=w), seuclidean(u, v, w + 1))

    u, v, w = 2**60 + np.array([0, 0, 0]), 2**60 + np.array([3, 4, 12]), np.array([1.0, 1, 0])
    assert numba.njit(everything)(u, v, w) == everything(u, v, w)
    assert everything(u, v, w)[:4] == (19, 12, 169, 5)


def test_errors():
    with pytest.raises(ValueError, match="same length"):
        minkowski(np.ones(2), np.ones(3), 2.0)
    with pytest.raises(ValueError, match="greater than 0"):
        minkowski(np.ones(2), np.ones(2), nan)
    with pytest.raises(numba.TypingError, match="1-D arrays of real numbers"):
        minkowski(np.ones((2, 2)), np.ones(2), 2.0)
