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


def test_host_arrays_go_in_blocks_and_grids_need_not_cover_them(monkeypatch):
    from fastdist._cuda import launch, streamed

    X = points(41, 2)
    monkeypatch.setattr(launch, "MOST_BLOCKS", 2)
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

    from fastdist._cuda import resident

    monkeypatch.setattr(library.Tensor, "is_cuda", True, raising=False)
    monkeypatch.setattr(arrays.Torch, "current", lambda self: contextlib.nullcontext())
    monkeypatch.setattr(arrays.Torch, "stream", lambda self: 0)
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
def test_more_rows_than_a_grid_dimension_allows(to_device):
    X = np.arange(10**7, dtype="f4")[:, None]
    assert_same(to_host(fastdist.cdist(to_device(X), to_device(X[:1]))), X)
