"""What makes a distance a distance, on random points."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import assert_close, assert_same, bound, inf, points

import fastdist

CELLS = st.floats(-1e6, 1e6, width=32, allow_subnormal=False)
SETS = arrays(
    st.sampled_from(["f4", "f8"]), st.tuples(st.integers(3, 12), st.integers(1, 20)), elements=CELLS
)
METRIC_P = st.sampled_from([1, 2, 3, 1.5, inf]) | st.floats(1, 50)
ANY_P = METRIC_P | st.floats(0.2, 1)


@given(SETS, ANY_P)
def test_positive_unless_equal_and_symmetric(backend, X, p):
    D = fastdist.cdist(X, X, p=p, backend=backend)
    assert (D >= 0).all()
    assert_same(D == 0, (X[:, None] == X).all(axis=2))
    assert_same(D, D.T)


@given(SETS, METRIC_P)
def test_triangle_inequality(backend, X, p):
    D = fastdist.cdist(X, p=p, backend=backend)
    assert (D[:, None, :] <= (D[:, :, None] + D) * (1 + 3 * bound(D.dtype))).all()


def test_below_one_a_detour_is_shorter(backend):
    first_leg, direct, second_leg = fastdist.pdist([[0, 0], [0, 1], [1, 1]], p=0.5, backend=backend)
    assert (first_leg, second_leg, direct) == (1, 1, 4)


@given(SETS)
def test_distances_fall_as_p_grows_and_tend_to_chebyshev(backend, X):
    exponents = [0.5, 1, 1.3, 2, 3, 7.5, 20, 1000, 1e16, inf]
    D = np.array([fastdist.pdist(X, p=p, backend=backend) for p in exponents])
    assert (D[1:] <= D[:-1] * (1 + 3 * bound(D.dtype))).all()
    assert_close(D[-2], D[-1])


@pytest.mark.parametrize("method", ["std", "range", "mad"])
@given(arrays(int, 5, elements=st.integers(-900, 900)), ANY_P)
def test_normalized_distances_ignore_units(backend, method, powers, p):
    X, options = np.round(points(12, 5) * 100), {"p": p, "scale": method, "backend": backend}
    converted = np.ldexp(X * 9 + 32_000_000, powers)  # exactly
    assert_close(fastdist.pdist(converted, **options), fastdist.pdist(X, **options), p)
