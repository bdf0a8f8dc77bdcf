"""What is particular to the GPU, small enough for the simulator to run too."""

import contextlib
import os

import numpy as np
import pytest
from support import EXPONENTS, FLOATS, assert_close, assert_same, inf, nan, points

import fastdist
from fastdist import _device_rows as arrays
from fastdist import reference

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
pytestmark = pytest.mark.usefixtures("gpu")
on_a_card = pytest.mark.skipif(SIMULATED, reason="needs a real card")


def awkward(rows, columns, dtype):
    X, limits = points(rows, columns, dtype), np.finfo(dtype)
    X[1], X[2, 0], X[3, -1], X[4], X[5] = X[0], nan, inf, X[4] * limits.tiny * 9, 0
    X[6, 0], X[7, 0] = limits.max, -limits.max
    return X


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [*EXPONENTS, 0.1])
@pytest.mark.parametrize("plain", [True, False])
def test_ragged_shapes(plain, p, dtype):
    for m, n, d in (17, 19, 3), (2, 9, 131):
        X, (w, scale) = awkward(n, d, dtype), np.exp(points(2, d))
        options = {"p": p} if plain else {"p": p, "w": w, "scale": scale, "nan_policy": "omit"}
        D = fastdist.cdist(X[:m], X, backend="cuda", **options)
        assert_close(D, reference.cdist(X[:m], X, **options), p)
        assert_same(fastdist.paired(X[:m], X[1 : m + 1], backend="cuda", **options), D.diagonal(1))


@pytest.mark.parametrize(("p", "dtype"), [(2, "float32"), (1.7, "float64")])
def test_a_few_rows_against_many_get_the_same_bits(monkeypatch, p, dtype):
    from fastdist._cuda import launch

    X = awkward(8 * launch.SIDE + 3, 19, dtype)
    D = fastdist.cdist(X[:3], X, p=p, backend="cuda")
    monkeypatch.setattr(launch, "MANY_ROWS", len(X))
    assert_same(fastdist.cdist(X[:3], X, p=p, backend="cuda"), D)
    assert_same(fastdist.cdist(X, X[:3], p=p, backend="cuda"), D.T)


def test_host_arrays_go_in_blocks(monkeypatch):
    from fastdist._cuda import streamed

    X = points(41, 2)
    for block_bytes in 200, 10**6:
        monkeypatch.setattr(streamed, "BLOCK_BYTES", block_bytes)
        assert_close(fastdist.cdist(X[:23], X, backend="cuda"), reference.cdist(X[:23], X))
        assert_close(fastdist.pdist(X, backend="cuda"), reference.pdist(X))
        assert_close(fastdist.paired(X, -X, backend="cuda"), reference.paired(X, -X))


@pytest.fixture(params=["torch", "cupy"])
def to_device(request, monkeypatch):
    library = pytest.importorskip(request.param)
    if not SIMULATED:
        return (
            library.asarray if request.param == "cupy" else lambda X: library.from_numpy(X).cuda()
        )
    if request.param == "cupy":
        pytest.skip("needs a real card")
    # Host tensors pose as device tensors: all but the streams and the memory is then the real code.
    from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray

    from fastdist._cuda import launch, resident

    def launcher(problem, upload, _):
        return launch.Launcher(problem, upload, lambda tensor: tensor.view(-1).numpy())

    monkeypatch.setattr(library.Tensor, "is_cuda", True, raising=False)
    monkeypatch.setattr(arrays.Torch, "current", lambda self: contextlib.nullcontext())
    monkeypatch.setattr(arrays.Torch, "stream", lambda self: 0)
    monkeypatch.setattr(resident, "Launcher", launcher)
    monkeypatch.setattr(resident.cuda, "gpus", {None: contextlib.nullcontext()})
    monkeypatch.setattr(resident, "view", lambda tensor: FakeCUDAArray(tensor.numpy()))
    return library.from_numpy


def to_host(array):
    return arrays.library_of(array).download(array)


@pytest.mark.parametrize(
    "call",
    [
        lambda X: fastdist.cdist(X, p=1),
        lambda X: fastdist.cdist(X[:3, ::2], X[:, ::2], p=1),
        lambda X: fastdist.cdist(X[:8].reshape(2, 4, -1)[..., :3], p=1),
        lambda X: fastdist.pdist(X[:, :4], p=inf, w=[1, 0, 1, 1], scale=[1, 2, 4, 8]),
        lambda X: fastdist.paired(X[1:], X[:-1], p=1, nan_policy="raise"),
        lambda X: fastdist.knn(X[:, :2], k=4, p=1).indices,
        lambda X: fastdist.knn(X[:, :0], k=2).indices,
        lambda X: next(fastdist.blocks(X[:, :3], p=1, max_bytes=200))[1],
    ],
)
@pytest.mark.parametrize("dtype", ["float16", "float32", "int64"])
def test_device_arrays_stay_on_the_device(to_device, monkeypatch, dtype, call):
    X = np.round(points(18, 64) * 2).astype(dtype) + (2**60 if dtype == "int64" else 0)
    on_device = to_device(X)
    with monkeypatch.context() as patch:
        patch.setattr(type(arrays.library_of(on_device)), "download", None)
        result = call(on_device)
    assert (type(result), result.device) == (type(on_device), on_device.device)
    assert_same(to_host(result), call(X))


@pytest.mark.parametrize("dtype", FLOATS)
def test_one_set_is_mirrored_to_the_same_bits(to_device, dtype):
    from fastdist._cuda import kernels, resident

    X = awkward(9 * kernels.SIDE + 1, resident.MIRROR_FROM, dtype)
    expected = to_host(fastdist.cdist(to_device(X), to_device(X)))
    np.fill_diagonal(expected, 0)
    assert_same(to_host(fastdist.cdist(to_device(X))), expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("n", "k"), [(16, 1), (67, 3), (67, 4), (20, 20)])
def test_knn_is_a_stable_sort_of_the_matrix(to_device, monkeypatch, n, k, dtype):
    from fastdist._cuda import resident

    monkeypatch.setattr(resident, "SEARCH_BYTES", 3000)
    Y = np.round(points(n, 2, dtype))
    Y[::7, 0], Y[3::11, 1], Y[5, 0], Y[-1] = -nan, inf, nan, 9
    X = np.concatenate([Y[:6], Y[-1:]])
    D = reference.cdist(X, Y, p=1)
    order = D.argsort(kind="stable")[:, :k]
    distances, indices = map(to_host, fastdist.knn(to_device(X), to_device(Y), k=k, p=1))
    assert_same(indices, order)
    assert_same(distances, np.take_along_axis(D, order, 1))


def test_out_scales_and_mistakes_on_the_device(to_device):
    X = points(5, 5)
    on_device, out = to_device(X), to_device(np.empty((5, 5), "f4"))
    assert fastdist.cdist(on_device, scale="mad", out=out) is out
    assert fastdist.verify(out, on_device, scale="mad")
    for message, arguments in {
        "overlap": {"out": on_device},
        "C-contiguous": {"out": out.T},
        "same device": {"out": X},
        "one place": {"XB": X},
        "runs on the host": {"backend": "numba"},
        "row 0, column 0": {"XB": on_device * nan, "nan_policy": "raise"},
    }.items():
        with pytest.raises(ValueError, match=message):
            fastdist.cdist(on_device, **arguments)


@on_a_card
def test_work_is_ordered_on_the_callers_stream():
    torch = pytest.importorskip("torch")
    X = torch.zeros(2000, 64, device="cuda")
    fastdist.cdist(X, X, p=1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**9)
        X[0] += 1
        assert fastdist.cdist(X, X, p=1).sum().item() == 2 * 1999 * 64


@on_a_card
def test_more_entries_than_32_bits_count():
    torch = pytest.importorskip("torch")
    n = 2**16 + 3
    if torch.cuda.mem_get_info()[0] < 5 * n * n:
        pytest.skip("needs a card with 22 GB free")
    X = torch.arange(n, dtype=torch.float32, device="cuda")[:, None].repeat(1, 32)
    assert torch.equal(fastdist.cdist(X, p=inf)[-1], X[:, 0].flip(0))
    assert torch.equal(fastdist.cdist(X, X, p=inf)[-1], X[:, 0].flip(0))
    assert fastdist.pdist(X, p=inf)[-3:].tolist() == [1, 2, 1]


@on_a_card
def test_more_rows_than_a_grid_dimension_allows(to_device):
    X = np.arange(10**7, dtype="f4")[:, None]
    assert_same(to_host(fastdist.cdist(to_device(X), to_device(X[:1]))), X)
