import numpy as np
import pytest
from support import FLOATS, bound, inf, nan, points

import fastdist
from fastdist._triangle import condensed_length, pairs_at, row_start


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("compute", [fastdist.cdist, fastdist.pdist])
def test_one_wrong_entry_is_found(compute, dtype):
    X = points(60, 5, dtype)
    D = compute(X, p=3, scale="std")
    report = fastdist.verify(D, X, p=3, scale="std")
    assert report
    assert report.checked == D.size
    assert report.max_relative_error < bound(dtype) / 10
    entry = (2, 7) if D.ndim == 2 else row_start(2, 60) + 4
    for wrong in D[entry] * (1 + 2 * bound(dtype)), nan, inf, 0:
        D[entry] = wrong
        report = fastdist.verify(D, X, p=3, scale="std")
        assert not report
        assert report.worst_pair == (2, 7)


def test_special_values_must_match():
    X = [[0, 0], [0, 0], [nan, 1], [inf, 1]]
    D = fastdist.pdist(X)
    assert fastdist.verify(D, X)
    for position, wrong in (0, 1e-320), (1, 1), (2, 1e300):
        assert not fastdist.verify(np.where(np.arange(6) == position, wrong, D), X)


def test_a_sample_is_seeded_and_includes_the_last_entry():
    X = points(300, 3)
    D = fastdist.pdist(X)
    assert fastdist.verify(D, X, sample=100) == fastdist.verify(D, X, sample=100)
    D[-1] += 1
    report = fastdist.verify(D, X, sample=100)
    assert report.checked <= 100
    assert report.worst_pair == (298, 299)


def test_a_wrong_shape_is_an_error():
    with pytest.raises(ValueError, match=r"\(3, 3\) or \(3,\), got \(4,\)"):
        fastdist.verify(np.ones(4), points(3, 2))


@pytest.mark.parametrize("n", [2, 5, 65_537, 2**31])
def test_condensed_positions_beyond_32_bits(n):
    rows = np.array([0, (n - 1) // 2, n - 2])
    firsts, lasts = row_start(rows, n), row_start(rows + 1, n) - 1
    assert lasts[-1] == condensed_length(n) - 1
    np.testing.assert_array_equal(pairs_at(firsts, n), [rows, rows + 1])
    np.testing.assert_array_equal(pairs_at(lasts, n), [rows, [n - 1] * 3])
