"""Ordinary data that other libraries get wrong: alone, and buried in a large matrix."""

import numpy as np
import pytest
from support import EXPONENTS, FLOATS, assert_close, assert_same, inf, nan, points

import fastdist

f2, f4, u1, i8, u8 = (
    lambda values, dtype=dtype: np.array(values, dtype) for dtype in ("f2", "f4", "u1", "i8", "u8")
)
COPIED = f4(1013.3 + 7.7 * np.arange(19))

# x, y (None for the origin), options, the right distance
CASES = {
    "far from the origin": ([1.7e9, 5], [1.7e9 + 3, 9], {}, 5),
    "map coordinates": (f4([451200, 5411900]), f4([451203, 5411904]), {}, 5),
    "a row and its copy": (COPIED, COPIED, {}, 0),
    "a row and its copy, any p": (COPIED, COPIED, {"p": 0.7}, 0),
    "large p": ([3000.0, 4000], None, {"p": 100}, 4000.000000000013),
    "large p, small values": ([2**-12, 2**-13], None, {"p": 100}, 2**-12),
    "modest p in float32": (f4([30000, 40000]), None, {"p": 10}, 40219.74),
    "huge": ([3e200, 4e200], None, {}, 5e200),
    "tiny": ([3e-200, 4e-200], None, {}, 5e-200),
    "huge float32": (f4([3e20, 4e20]), None, {}, 5e20),
    "a gap that overflows": ([1.5e308], [-1.5e308], {"w": [0.25]}, 1.5e308),
    "a distance that overflows": ([1.5e308, 1.5e308], None, {}, inf),
    "unsigned wrap": (u1([3, 10]), u1([250, 10]), {}, 247),
    "timestamps": (i8([2**60 + 1]), i8([2**60 + 4]), {}, 3),
    "the widest integers": (i8([-(2**63)]), i8([2**63 - 1]), {}, 2.0**64),
    "above int64": (u8([2**64 - 1]), u8([2**64 - 4]), {}, 3),
    "signed beside unsigned": (i8([2**63 - 1]), u8([2**63 + 2]), {}, 3),
    "float16": (f2([300, 400]), None, {}, 500),
    "NaN first under a maximum": ([nan, 1, 2], None, {"p": inf}, nan),
    "NaN in the middle": ([1, nan, 2], None, {"p": inf}, nan),
    "NaN last": ([1, 2, nan], None, {"p": inf}, nan),
    "NaN below p = 1": ([1, nan], None, {"p": 0.7}, nan),
    "NaN beside inf": ([inf, nan], None, {"p": 1.7}, nan),
    "infinite coordinate": ([inf, 1], [2.0, 1], {}, inf),
    "infinite among many": ([inf] + [1] * 300, None, {"p": 1}, inf),
    "infinite below p = 1": ([inf, 1], None, {"p": 0.7}, inf),
    "the same infinity": ([inf, 1], [inf, 2], {}, nan),
    "zero weight": ([inf, 3], None, {"w": [0, 1]}, 3),
    "zero weight under a maximum": ([nan, 3], None, {"w": [0, 9], "p": inf}, 3),
    "weight convention": ([1.0, 2], None, {"w": [4, 3]}, 4),
    "masked cell": (np.ma.array([3.0, -9999], mask=[0, 1]), [0.0, 0], {}, nan),
    "masked integer": (np.ma.array([3, -9999], mask=[0, 1]), [0, 0], {}, nan),
    "big-endian": (np.array([3, 4], ">f8"), None, {}, 5),
}


@pytest.mark.parametrize(("x", "y", "options", "right"), CASES.values(), ids=CASES)
def test_hard_pair(backend, x, y, options, right):
    x = np.asanyarray(x)
    y = np.zeros_like(x) if y is None else np.asarray(y)
    found = [fastdist.minkowski(x, y, **options)]
    options = options | {"backend": backend}
    found.append(fastdist.cdist(x[None], y[None], **options)[0, 0])
    found.append(fastdist.paired(x[None], y[None], **options)[0])
    found.append(fastdist.knn(x[None], y[None], k=1, **options).distances[0, 0])

    ordinary = np.abs(points(400, len(x)) * 20)
    X, Y = ordinary.astype(x.dtype), ordinary[::-1].astype(y.dtype)
    X = np.ma.array(X) if np.ma.isMA(x) else X
    X[217], Y[141] = x, y
    D = fastdist.cdist(X, Y, **options)
    assert fastdist.verify(D, X, Y, sample=5000, **options)
    for distance in [*found, D[217, 141]]:
        assert_close(distance, right)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [*EXPONENTS, 0.05, 0.5, 7, 33.3])
def test_the_very_ends_of_the_range(backend, p, dtype):
    ends = np.array([np.finfo(dtype).max, np.finfo(dtype).tiny])
    X = np.diag(ends)
    assert_close(fastdist.paired(X, X * 0, p=p, backend=backend), ends, p)


@pytest.mark.parametrize("p", EXPONENTS)
def test_exact_symmetry(backend, p):
    X = 3 + 11 * np.sin(np.arange(210)).reshape(30, 7)
    D = fastdist.cdist(X, X, p=p, backend=backend)
    assert_same(D, D.T)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", EXPONENTS)
def test_one_pair_one_value(compiled, p, dtype):
    X, limits = points(330, 137, dtype), np.finfo(dtype)
    X[5], X[40, 3], X[77, 130] = X[6], nan, inf
    X[100:104] *= limits.tiny * 8
    X[200:204] *= limits.max / 1000
    options = {"p": p, "backend": compiled}
    D = fastdist.cdist(X, X.copy(), **options)
    assert_same(D, D.T)
    for workers in 1, 2, 7:
        assert_same(
            fastdist.cdist(X[:300], np.asfortranarray(X), workers=workers, **options), D[:300]
        )
    for rows in slice(100, 101), slice(199, 204):
        assert_same(fastdist.cdist(X[rows], X, **options), D[rows])
        assert_same(fastdist.cdist(np.tile(X, (30, 1)), X[rows], **options)[:330], D[:, rows])
    assert_same(fastdist.paired(X[1:], X[:-1], **options), D.diagonal(1))
    if compiled == "numba":
        one_by_one = [fastdist.minkowski(X[i], X[i + 1], p) for i in range(329)]
        assert_same(np.array(one_by_one), D.diagonal(1))

    np.fill_diagonal(D, 0)
    assert_same(fastdist.cdist(X, **options), D)
    assert_same(fastdist.pdist(X, **options), D[np.triu_indices(330, 1)])
    assert_same(np.vstack([b for _, b in fastdist.blocks(X, max_bytes=99_999, **options)]), D)


@pytest.mark.parametrize("dtype", FLOATS)
def test_options_keep_one_value_for_one_pair(dtype):
    X, w = points(9, 140, dtype), np.exp(points(1, 140)[0])
    for weights in w, w * 1e30:
        one_by_one = [fastdist.euclidean(X[0], row, weights) for row in X]
        assert_same(np.array(one_by_one), fastdist.cdist(X[:1], X, w=weights)[0])
        assert_same(fastdist.cdist(X, X, w=list(weights)), fastdist.cdist(X, X, w=weights))
    one_by_one = [fastdist.seuclidean(X[0], row, w) for row in X]
    assert_same(np.array(one_by_one), fastdist.cdist(X[:1], X, "seuclidean", V=w)[0])


def test_a_long_integer_elsewhere_changes_no_bits():
    X = np.random.default_rng(0).integers(-(2**52), 2**52, (20, 140))
    with_long = np.vstack([X, np.full(140, 2**62)])
    assert_same(fastdist.cdist(with_long, p=3)[:20, :20], fastdist.cdist(X, p=3))
