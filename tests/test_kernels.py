"""Every formula against the reference, at every size around the tile and vector widths."""

import ctypes
import itertools
import mmap

import numpy as np
import pytest
from support import EXPONENTS, FLOATS, assert_close, assert_same, inf, points, posix_only

import fastdist
from fastdist import reference

ROWS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65]
COLUMNS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 63, 64, 65, 127, 128, 129, 257]
GUARD = -12345.0


def guarded(function, shape, dtype, *arrays, **options):
    """Call with guard values around the result, and NaN around the inputs."""

    def embed(array, filler):
        memory = np.full(array.size + 256, filler, array.dtype)
        memory[128:-128] = array.ravel()
        return memory[128:-128].reshape(array.shape)

    out = embed(np.full(shape, GUARD, dtype), GUARD)
    function(*(embed(a, np.nan if a.dtype.kind == "f" else 99) for a in arrays), out=out, **options)
    assert (out.base[:128] == GUARD).all()
    assert (out.base[-128:] == GUARD).all()
    return out


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", EXPONENTS)
def test_every_edge(compiled, p, dtype):
    options = {"p": p, "backend": compiled}
    for d in COLUMNS:
        X, Y = points(65, d, dtype), points(65, d, dtype, seed=1)
        cross, own = (reference.cdist(X, other, p=p, dtype=float) for other in (Y, None))
        for m, n in itertools.product(ROWS, ROWS if d in (3, 17, 129) else [1, 33]):
            got = guarded(fastdist.cdist, (m, n), dtype, X[:m], Y[:n], **options)
            assert_close(got, cross[:m, :n])
        for n in ROWS:
            upper = own[np.triu_indices(n, 1)]
            assert_close(guarded(fastdist.pdist, upper.shape, dtype, X[:n], **options), upper)
            assert_close(guarded(fastdist.cdist, (n, n), dtype, X[:n], **options), own[:n, :n])
            got = guarded(fastdist.paired, (n,), dtype, X[:n], Y[:n], **options)
            assert_close(got, cross.diagonal()[:n])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [*np.arange(0.5, 9.5, 0.5), 0.05, 0.3, 1.001, 12.3, 100, 1e6, 1e300])
def test_every_exponent(compiled, p, dtype):
    X = points(40, 2 if p < 0.1 else 21, dtype)
    got = fastdist.cdist(X, p=p, backend=compiled)
    assert_close(got, reference.cdist(X, p=p, dtype=float), p)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", EXPONENTS)
@pytest.mark.parametrize("given", ["w", "scale", "nan_policy", "w scale nan_policy"])
def test_every_option(compiled, given, p, dtype):
    for d in 3, 150:
        X, (w, scale) = points(37, d, dtype), np.exp(points(2, d))
        X[points(37, d, seed=2) > 1.5] = np.nan if "nan" in given else 0
        values = {"w": w, "scale": scale, "nan_policy": "omit"}
        options = {name: values[name] for name in given.split()} | {"p": p}
        got = guarded(fastdist.cdist, (11, 37), dtype, X[:11], X, backend=compiled, **options)
        assert_close(got, reference.cdist(X[:11], X, dtype=float, **options))


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        *[(dtype, {"p": p}) for dtype, p in zip(FLOATS * 3, EXPONENTS, strict=True)],
        ("float32", {"p": 2, "nan_policy": "omit", "w": True}),
        ("int64", {"p": 2}),
        ("uint8", {"p": 1}),
        ("uint8", {"p": 2}),
    ],
    ids=str,
)
def test_streamed_rows_give_the_bits_of_packed_ones(dtype, options):
    for d in COLUMNS:
        Y = (np.abs(points(275, d)) * 50).astype(dtype) + (2**60 if dtype == "int64" else 0)
        if Y.dtype.kind == "f":
            Y[5::40], Y[6::40, -1], Y[7::40] = Y[0], np.nan, Y[7::40] * 1e30
        given = options | ({"w": np.arange(1, d + 1)} if "w" in options else {})
        packed = fastdist.cdist(Y[:5], Y, **given)
        for m, n in (1, 256), (1, 275), (2, 257):
            got = guarded(fastdist.cdist, (m, n), packed.dtype, Y[:m], Y[:n], **given)
            assert_same(got, packed[:m, :n])
        assert_same(fastdist.cdist(Y, Y[:2], **given), packed[:2].T)
        assert_same(fastdist.paired(Y[[0] * 275], Y, **given), packed[0])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("value", [np.nan, inf, -inf, 1e38])
def test_one_odd_cell_among_many_rows_reaches_its_maximum(dtype, value):
    for cell in (0, 0), (17, 2), (-1, -1):
        for in_x, in_y in (1, 0), (0, 1), (1, 1):
            X, Y = points(41, 5, dtype), points(70, 5, dtype)
            X[cell], Y[cell] = value if in_x else 0, value if in_y else 0
            with np.errstate(invalid="ignore"):
                assert_same(fastdist.cdist(X, Y, p=inf), np.abs(X[:, None] - Y).max(axis=2))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [0.5, 1.0001, 1.5, 1.7, 3, 7.5, 8])
def test_one_gap_is_its_own_distance_over_the_whole_range(compiled, p, dtype):
    limits = np.finfo(dtype)
    gaps = np.exp2(np.linspace(limits.minexp, limits.maxexp - 0.001, 20_011)).astype(dtype)
    gaps = np.append(gaps, np.array([0, limits.max, inf, np.nan], dtype))[:, None]
    got = fastdist.cdist(np.zeros((3, 1), dtype), gaps, p=p, backend=compiled)
    assert_close(got[:1].T, gaps, p)
    if p % 0.5 == 0:  # no logarithm of the gap is rounded
        np.testing.assert_allclose(got[:1].T, gaps, rtol=8 * limits.eps / min(p, 1))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "bool"])
@pytest.mark.parametrize("metric", ["cityblock", "euclidean", "sqeuclidean"])
def test_bytes_give_the_bits_of_float64(metric, dtype):
    for d in [*COLUMNS, 1000]:
        X = np.random.default_rng(d).integers(0, 2 if dtype == "bool" else 256, (35, d))
        X[0], X[1], X[2], X[3] = 0, 255, 127, 128
        X = X.astype(dtype)
        for m in 1, 9, 35:
            got = guarded(fastdist.cdist, (m, 35), float, X[:m], X, metric=metric)
            assert_same(got, fastdist.cdist(X[:m].astype(float), X.astype(float), metric))


@pytest.mark.parametrize("d", [33_025, 33_026, 70_000])
def test_byte_sums_beyond_32_bits(d):
    X = np.repeat(np.array([[0], [255]], np.uint8), d, axis=1)
    assert fastdist.pdist(X, "sqeuclidean")[0] == 255**2 * d


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "shape", [(700, 900, 40), (3, 40_000, 20), (40_000, 3, 40), (30_000, 1, 9), (20, 40, 70_000)]
)
def test_shapes_that_are_cut_into_tasks(compiled, shape, dtype):
    X, Y = points(shape[0], shape[2], dtype), points(shape[1], shape[2], dtype, seed=1)
    got = guarded(fastdist.cdist, shape[:2], dtype, X, Y, backend=compiled)
    assert got.min() > 0
    assert fastdist.verify(got, X, Y, sample=10**7 // shape[2])


@posix_only
@pytest.mark.parametrize("dtype", [*FLOATS, "uint8"])
def test_nothing_is_read_past_an_input(dtype):
    memory = np.frombuffer(mmap.mmap(-1, 34 * mmap.PAGESIZE), np.uint8)
    for page in memory[: mmap.PAGESIZE], memory[-mmap.PAGESIZE :]:
        address, size = ctypes.c_void_p(page.ctypes.data), ctypes.c_size_t(mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, size, 0) == 0
    usable = memory[mmap.PAGESIZE : -mmap.PAGESIZE].view(dtype)
    for n, d, p in itertools.product(ROWS, COLUMNS[:-1], [1, 2]):
        for X in usable[: n * d].reshape(n, d), usable[-n * d :].reshape(n, d):
            assert not fastdist.cdist(X, X, p=p).any()
            assert not fastdist.paired(X, X, p=p).any()
    for n, d in itertools.product([256, 259], COLUMNS[:12]):
        for X in usable[: n * d].reshape(n, d), usable[-n * d :].reshape(n, d):
            assert not fastdist.cdist(X[-1:], X, p=1).any()
    for n, d in itertools.product([256, 259], [9, 16, len(usable) // 259]):  # for a screen
        for X in usable[: n * d].reshape(n, d), usable[-n * d :].reshape(n, d):
            X[:-1], X[-1] = 0, 1
            assert fastdist.radius(X[-1:], X, r=0, p=1).indices.tolist() == [n - 1]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [1, 2, 1.7, inf])
def test_a_million_columns(backend, p, dtype):
    # Equal terms make rounding errors add up, and a large first one makes them as large as can be.
    X = np.zeros((3, 10**6), dtype)
    X[1], X[2], X[2, 0] = 0.1, np.finfo(dtype).epsneg ** (1 / min(p, 9)), 1
    small, tenth = float(X[2, 1]), float(X[1, 0])
    expected = [tenth * 1e6 ** (1 / p), (1 + (1e6 - 1) * small**p) ** (1 / p)]
    assert_close(fastdist.cdist(X[:1], X[1:], p=p, backend=backend)[0], expected)
