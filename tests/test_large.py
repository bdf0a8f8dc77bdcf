"""Results in pieces and on disk, and inputs that are streamed."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from support import assert_same, points, posix_only

import fastdist
from fastdist._cpu import kernels
from fastdist._triangle import condensed_length
from fastdist._variant import CONDENSED, FULL, MANHATTAN, Variant


def test_blocks(backend):
    X, Y = points(50, 3), points(20, 3)
    for max_bytes, heights in (1, [1] * 50), (20 * 8 * 30, [30, 20]), (1e9, [50]):
        pieces = list(fastdist.blocks(X, Y, max_bytes=max_bytes, backend=backend))
        assert [len(block) for _, block in pieces] == heights
        for rows, block in pieces:
            assert_same(block, fastdist.cdist(X, Y, backend=backend)[rows])


def test_a_result_on_huge_pages_is_a_plain_array():
    X = points(2100, 2)
    D = fastdist.cdist(X, X)
    assert type(D) is np.ndarray
    assert D.flags.carray
    assert_same(D, fastdist.cdist(X, X, out=np.empty(D.shape)))


def test_blocks_checks_its_arguments_at_the_call():
    for wrong in {"p": -1}, {"max_bytes": 0}:
        with pytest.raises(ValueError, match="must be"):
            fastdist.blocks(points(3, 2), **wrong)


@pytest.mark.parametrize("compute", [fastdist.cdist, fastdist.pdist])
def test_results_on_disk(backend, compute, tmp_path):
    X = points(700, 30)
    expected = compute(X, backend=backend)
    out = np.lib.format.open_memmap(tmp_path / "D.npy", "w+", float, expected.shape)
    assert compute(X, out=out, backend=backend) is out
    assert_same(np.load(tmp_path / "D.npy"), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda X: fastdist.cdist(X[:3], X, workers=2),
        lambda X: fastdist.paired(X, X, workers=2, nan_policy="raise"),
        lambda X: fastdist.knn(X[:60], X, k=3, workers=2),
        lambda X: fastdist.radius(X[:60], X, r=0, workers=2),
        lambda X: fastdist.cdist(sparse.csr_array(X[:1].astype("f4")), X, workers=2),
        lambda X: fastdist.column_scale(X[:, :64]),
    ],
)
def test_mapped_inputs_are_streamed(call, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", ">f2", (100_000, 400))
    X[:, :40] = points(100_000, 40)
    call(X[:5000])
    tracemalloc.start()
    try:
        call(X)
        assert tracemalloc.get_traced_memory()[1] < 64e6  # a clean copy would be 160 MB
    finally:
        tracemalloc.stop()


@posix_only
@pytest.mark.parametrize(("n", "layout"), [(46_342, FULL), (65_537, CONDENSED)])
def test_offsets_beyond_32_bits(n, layout, tmp_path):
    # Only the last tile is computed, so that the file stays a hole.
    size = n * n if layout == FULL else condensed_length(n)
    out = np.memmap(tmp_path / "D", "f4", "w+", shape=(1, size))
    X, no_factors = np.array([[1], [8]], "f4"), np.empty((3, 0), "f4")
    kernel = kernels.matrix(Variant(MANHATTAN, "float32", "float32"))
    kernel(
        X[:1] if layout else X[:1].repeat(2, 0), X, 1.0, no_factors, out, n - 2, n - 2, n, layout
    )
    assert size > 2**31
    assert out[0, -2:].tolist() == [0, 7]
