"""Types, layouts, `out`, and the errors for what is wrong."""

import numpy as np
import pytest
from support import assert_close, assert_same, inf, nan, points

import fastdist
from fastdist import _memory

X, Y = points(5, 3), points(4, 3)


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        *[("f4", "f4", "f4"), ("f2", "f2", "f4"), ("f2", "f4", "f4"), ("f4", "f8", "f8")],
        *[("i1", "f4", "f8"), ("?", "?", "f8"), ("u1", "i1", "f8"), ("g", "f4", "g")],
    ],
)
def test_result_types(first, second, result):
    D = fastdist.cdist(np.array([[0, 1]], first), np.array([[1, 1]], second))
    assert_same(D, np.ones((1, 1), result))


def test_dtype_never_rounds_the_inputs(backend):
    near = np.array([[1e9], [1e9 + 1]])
    assert_same(fastdist.pdist(near, dtype="float32", backend=backend), np.ones(1, "f4"))
    single = X.astype("f4")
    widened = fastdist.pdist(single, dtype=float, backend=backend)
    assert_same(widened, fastdist.pdist(single.astype(float), backend=backend))


def test_long_double_keeps_its_digits():
    eps = np.finfo(np.longdouble).eps
    assert fastdist.pdist(np.array([[1], [1 + eps]]), p=1)[0] == eps


def test_python_integers_are_exact():
    assert fastdist.pdist([[2**63 + 1, 1], [2**63 + 4, 5]])[0] == 5
    assert fastdist.euclidean([2**63 + 1, 1], [2**63 + 4, 5]) == 5
    assert fastdist.euclidean([np.uint64(2**60 + 1), 0], [np.uint64(2**60 + 4), 0]) == 3


def unaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    memory[:] = array
    return memory


def mapped(array, path):
    np.save(path, array)
    return np.load(path, mmap_mode="r")


@pytest.mark.parametrize("rows", [6, 700])
def test_layouts(backend, rows, tmp_path):
    clean = points(rows, 12)
    expected = fastdist.cdist(clean[:300], clean, backend=backend)
    for layout in [
        clean.tolist(),
        np.asfortranarray(clean),
        clean[::-1, ::-1].copy()[::-1, ::-1],
        np.broadcast_to(clean, clean.shape),
        unaligned(clean),
        clean.astype(">f8"),
        clean.astype(object),
        np.ma.array(clean),
        mapped(clean, tmp_path / "X.npy"),
    ]:
        assert_same(fastdist.cdist(layout[:300], layout, backend=backend), expected)
        assert_close(fastdist.euclidean(layout[0], layout[1]), expected[0, 1])
        np.testing.assert_array_equal(layout, clean)


def test_empty_inputs(backend):
    options = {"backend": backend}
    assert fastdist.cdist(X[:0], Y, **options).shape == (0, 4)
    assert fastdist.cdist(X, Y[:0], **options).shape == (5, 0)
    assert fastdist.pdist(X[:1], scale="std", **options).shape == (0,)
    assert fastdist.paired(X[:0], X[:0], **options).shape == (0,)
    assert list(fastdist.blocks(X[:0], **options)) == []
    assert_same(fastdist.cdist(X[:, :0], Y[:, :0], **options), np.zeros((5, 4)))
    assert_same(fastdist.pdist(X, w=[0, 0, 0], scale="mad", **options), np.zeros(10))
    assert fastdist.minkowski([], [], 1.7) == fastdist.euclidean([1.0], [2.0], [0]) == 0


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"XA": X[0]}, ValueError, r"XA must be a 2-dim.*\(3,\)"),
        ({"XA": [[1, 2, 3], [4]]}, ValueError, "XA must have rows of one length"),
        ({"XB": Y[:, :2]}, ValueError, "same number of columns, got 3 and 2"),
        ({"XA": X + 0j}, TypeError, "complex"),
        ({"XA": X.astype(str)}, TypeError, "text"),
        ({"XA": X.astype(str).astype(object)}, TypeError, "text"),
        ({"XB": np.zeros((1, 3), "M8[s]")}, TypeError, "XB .* dates"),
        *[({"p": p}, ValueError, f"greater than 0, got {p}") for p in (0, -1, nan)],
        ({"XB": "cityblock"}, TypeError, "metric='cityblock'"),
        ({"p": np.complex128(3)}, TypeError, "p must be a real number"),
        ({"p": "2"}, TypeError, "p must be a real number"),
        ({"p": 1, "metric": "cityblock"}, TypeError, "'minkowski' only"),
        ({"metric": "hamming"}, ValueError, "'hamming'.*cityblock"),
        ({"metric": "cosine"}, ValueError, "unit rows"),
        ({"metric": len}, TypeError, "one-pair functions"),
        ({"w": np.ones(2)}, ValueError, r"3 columns, got shape \(2,\)"),
        *[({"w": np.array([1, w, 1])}, ValueError, f"{w} for column 1") for w in (-1.0, nan, inf)],
        ({"w": [1e308] * 3, "nan_policy": "omit"}, ValueError, "sum of w"),
        ({"w": {"a": 1}}, ValueError, "not a table"),
        *[({"scale": [1, 1, s]}, ValueError, f"{s} for column 2") for s in (0.0, -1.0, nan, inf)],
        ({"scale": "iqr"}, ValueError, "'mad'.*'iqr'"),
        ({"V": [1, 1, 1]}, TypeError, "'seuclidean' only"),
        ({"V": [1, -4, 1], "metric": "se"}, ValueError, "-4.0 for column 1"),
        ({"scale": [1, 1, 1], "metric": "se"}, TypeError, "takes V"),
        ({"nan_policy": "skip"}, ValueError, "'omit'.*'skip'"),
        ({"dtype": int}, ValueError, "float32 or float64, got int"),
        ({"workers": 0}, ValueError, "at least 1, got 0"),
        ({"workers": 1.5}, TypeError, "integer, got 1.5"),
        ({"backend": "gpu"}, ValueError, "'cuda'.*'gpu'"),
        ({"weights": 1}, TypeError, "'weights'"),
        ({"out": [0]}, TypeError, "NumPy array, got list"),
        ({"out": np.zeros((4, 5))}, ValueError, r"\(5, 4\), got \(4, 5\)"),
        ({"out": np.zeros((5, 4), int)}, ValueError, "got int"),
        ({"out": np.zeros((5, 4), ">f8")}, ValueError, "got >f8"),
        ({"out": np.zeros((5, 4)), "dtype": "f4"}, ValueError, "float32, got float64"),
        ({"out": np.zeros((4, 5)).T}, ValueError, "C-contiguous"),
        ({"out": np.frombuffer(bytes(160)).reshape(5, 4)}, ValueError, "read-only"),
    ],
)
def test_errors_say_what_was_expected_and_what_came(arguments, error, message):
    with pytest.raises(error, match=message):
        fastdist.cdist(**{"XA": X, "XB": Y} | arguments)


def test_paired_needs_equal_lengths():
    with pytest.raises(ValueError, match="same number of rows, got 5 and 4"):
        fastdist.paired(X, Y)


def test_out_is_filled_and_returned(backend):
    out = np.empty((5, 4), "f4")
    assert fastdist.cdist(X, Y, out=out, backend=backend) is out
    assert_same(out, fastdist.cdist(X, Y, backend=backend).astype("f4"))


def test_out_must_not_be_an_input(tmp_path):
    A = points(4, 4)
    on_disk = mapped(A, tmp_path / "A.npy")
    for rows, out in (A, A), (A[:, :2], A), (on_disk, np.load(tmp_path / "A.npy", "r+")):
        with pytest.raises(ValueError, match="overlap"):
            fastdist.cdist(rows, rows, out=out)
        np.testing.assert_array_equal(out, points(4, 4))


def test_a_result_that_cannot_fit_fails_at_once():
    with pytest.raises(MemoryError, match=r"32 TB.*out=.*blocks.*knn"):
        fastdist.cdist(np.zeros((2_000_000, 1)))


def test_radius_stops_when_it_outgrows_memory(monkeypatch):
    monkeypatch.setattr(_memory, "available_memory", lambda: 10_000_000)
    with pytest.raises(MemoryError, match="within the radius"):
        fastdist.radius(points(3000, 2), r=inf)


@pytest.mark.parametrize(
    "call",
    [
        fastdist.cdist,
        fastdist.pdist,
        lambda X, **options: fastdist.paired(X, X, **options),
        lambda X, **options: list(fastdist.blocks(X, **options)),
        lambda X, **options: fastdist.knn(X, k=1, **options),
        lambda X, **options: fastdist.radius(X, r=1, **options),
    ],
)
def test_progress(backend, call, capsys):
    call(X, backend=backend)
    assert capsys.readouterr().err == ""
    call(X, progress=True, backend=backend)
    assert "100%" in capsys.readouterr().err
