"""The cells on a GPU, timed by device events: `python -m bench --gpu`."""

import functools
from importlib.util import find_spec

import numpy as np

import fastdist
from fastdist import reference

from .cell import ASIDE, CEILING, US, Cell, bound_for, two_sets

CHAINS, BLOCKS, THREADS = 8, 8192, 256


def on_events(work):
    """A call that waits for `work`, and keeps the device's own time for it."""
    import torch

    def call():
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        result = work()
        end.record()
        end.synchronize()
        call.device_seconds.append(start.elapsed_time(end) / 1e3)
        return result

    call.device_seconds = []
    return call


def tensors(m, n, d, dtype):
    import torch

    return [torch.from_numpy(rows).cuda() for rows in two_sets(m, n, d, dtype)]


def broadcast(library, X, Y, p):
    gaps = abs(X[:, None] - Y)
    return library.amax(gaps, 2) if p == np.inf else (gaps**p).sum(2) ** (1 / p)


def pytorch(X, Y, p, mode="donot_use_mm_for_euclid_dist"):
    import torch

    return on_events(lambda: torch.cdist(X, Y, float(p), compute_mode=mode))


def compiled(X, Y, p):
    import torch

    torch.compiler.reset()  # or it stops compiling after a few shapes
    formula = torch.compile(functools.partial(broadcast, torch, p=p), dynamic=False)
    return on_events(lambda: formula(X, Y))


def jax(X, Y, p):
    """JAX has a stream of its own, so the host's clock times it."""
    import jax

    jax.config.update("jax_enable_x64", True)
    if jax.default_backend() != "gpu":
        return None
    formula, sets = (
        jax.jit(functools.partial(broadcast, jax.numpy, p=p)),
        [*map(jax.dlpack.from_dlpack, (X, Y))],
    )
    return lambda: formula(*sets).block_until_ready()


@functools.cache
def multiply_adds():
    from numba import cuda

    @cuda.jit
    def kernel(cells, rounds):
        a = b = c = d = e = f = g = h = step = cells[0]
        for _ in range(rounds):
            a, b, c, d = a * step + a, b * step + a, c * step + b, d * step + c
            e, f, g, h = e * step + d, f * step + e, g * step + f, h * step + g
        cells[cuda.grid(1)] = a + b + c + d + e + f + g + h

    return kernel


def arithmetic(X, Y, p):
    """Two instructions for a column of a pair, which is the least at p = 1, 2 and inf."""
    cells, rounds = (
        X.new_zeros(BLOCKS * THREADS),
        2 * X.numel() * len(Y) // (CHAINS * BLOCKS * THREADS),
    )
    return on_events(lambda: multiply_adds()[BLOCKS, THREADS](cells, rounds))


def error(D, X, Y, p):
    corner = D[:200, :200]
    return fastdist.verify(
        corner if hasattr(D, "cuda") else np.asarray(corner), X[:200], Y[:200], p=p, sample=2000
    ).max_relative_error


def top_k(X, Y, p, k):
    import torch

    return on_events(lambda: torch.cdist(X, Y, float(p)).topk(k, largest=False))


def search_error(found, X, Y, p, k):
    """Of the first query's distances."""
    exact = np.sort(reference.cdist(X[:1].double().cpu().numpy(), Y.cpu().numpy(), p=p)[0])[:k]
    return float(abs(found[0][0].cpu().numpy() / exact - 1).max())


def cells():
    yield from matrix_cells()
    for p, k in (2, 10), (2, 100), (1, 10):
        makers = {
            US: lambda X, Y, p, k: on_events(lambda: fastdist.knn(X, Y, k=k, p=p)),
            "torch.cdist and topk": top_k,
        }
        contenders = {name: functools.partial(make, p=p, k=k) for name, make in makers.items()}
        for m, n in (1, 10**6), (100, 10**6), (16384, 16384):
            data = functools.partial(tensors, m, n, 128, "float32")
            label, check = f"p={p} {m}x{n}x128 k={k}", functools.partial(search_error, p=p, k=k)
            yield Cell("GPU searches", label, None, data, contenders, check, bound_for("float32"))


def matrix_cells():
    for p in 2, 1, np.inf, 1.7:
        contenders = {
            US: lambda X, Y, p: on_events(lambda: fastdist.cdist(X, Y, p=p)),
            "torch.cdist": pytorch,
            "torch.compile": compiled,
            CEILING + "arithmetic": arithmetic,
            CEILING + "result": lambda X, Y, p: on_events(lambda: X.new_ones(len(X), len(Y))),
        }
        if find_spec("jax"):
            contenders["JAX"] = jax
        if p == 2:
            contenders[ASIDE + "PyTorch's default"] = functools.partial(
                pytorch, mode="use_mm_for_euclid_dist_if_necessary"
            )
        contenders = {name: functools.partial(make, p=p) for name, make in contenders.items()}
        for dtype in "float32", "float64":
            for n, d in (16384, 3), (16384, 16), (16384, 128), (8192, 1024):
                data, check = (
                    functools.partial(tensors, n, n, d, dtype),
                    functools.partial(error, p=p),
                )
                yield Cell(
                    "GPU",
                    f"p={p} {dtype} {n}x{n}x{d}",
                    2,
                    data,
                    contenders,
                    check,
                    bound_for(dtype),
                )
