"""The one table of rivals. Each gets all cores and its best call, and is left out when absent."""

import functools
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import pairwise

import numba
import numpy as np

from fastdist._system import available_cpus

CORES = available_cpus()
POOL = ThreadPoolExecutor(CORES)


def in_bands(work, rows):
    """`work(start, stop)` on one band of the rows for each core."""
    edges = np.linspace(0, rows, CORES + 1, dtype=int).tolist()
    return list(POOL.map(lambda band: work(*band), pairwise(edges)))


def scipy_metric(p):
    name = {1: "cityblock", 2: "euclidean", np.inf: "chebyshev"}.get(p)
    return {"metric": name} if name else {"metric": "minkowski", "p": p}


def scipy(X, Y, p):
    from scipy.spatial.distance import cdist

    return lambda: cdist(X, Y, **scipy_metric(p))


def scipy_on_threads(X, Y, p):
    from scipy.spatial.distance import cdist

    def call():
        out = np.empty((len(X), len(Y)))
        in_bands(lambda a, b: cdist(X[a:b], Y, out=out[a:b], **scipy_metric(p)), len(X))
        return out

    return call


def scikit_learn(X, Y, p):
    from sklearn.metrics import pairwise_distances

    # At p = 2 its BLAS has the cores already.
    return lambda: pairwise_distances(X, Y, n_jobs=None if p == 2 else -1, **scipy_metric(p))


def pytorch(X, Y, p):
    import torch

    return lambda: torch.cdist(torch.from_numpy(X), torch.from_numpy(Y), float(p)).numpy()


def faiss_metric(p):
    import faiss

    return {1: faiss.METRIC_L1, 2: faiss.METRIC_L2, np.inf: faiss.METRIC_Linf}.get(
        p, faiss.METRIC_Lp
    )


def faiss(X, Y, p):
    from faiss import pairwise_distances

    def call():
        D = pairwise_distances(X, Y, faiss_metric(p), float(p))
        if p not in (1, np.inf):  # FAISS returns no root
            root = np.sqrt if p == 2 else lambda band, out: np.power(band, 1 / p, out=out)
            in_bands(lambda a, b: root(np.abs(D[a:b], out=D[a:b]), out=D[a:b]), len(D))
        return D

    return call if X.dtype == np.float32 else None  # it has no float64


def jax(X, Y, p):
    import jax

    jax.config.update("jax_enable_x64", True)

    @jax.jit
    def broadcast(X, Y):
        gaps = abs(X[:, None] - Y)
        if p == np.inf:
            return gaps.max(axis=2)
        total = (gaps**p).sum(axis=2)
        return jax.numpy.sqrt(total) if p == 2 else total ** (1 / p)

    on_device = jax.device_put(X), jax.device_put(Y)
    # Where XLA does not fuse the formula, it would need m * n * d numbers at once.
    if broadcast.lower(*on_device).compile().memory_analysis().temp_size_in_bytes > 4e9:
        return None
    return lambda: np.asarray(broadcast(*on_device))


def numkong(X, Y, p):
    import numkong

    return (lambda: np.asarray(numkong.cdist(X, Y, "euclidean", threads=CORES))) if p == 2 else None


@functools.cache
def _plain_loop(p, real):
    power, root, largest = p if p % 1 == 0 else real(p), real(1 / p), p == np.inf

    @numba.njit(parallel=True, fastmath=True)
    def loop(X, Y, out):
        for i in numba.prange(len(X)):
            for j in range(len(Y)):
                total = real(0)
                for k in range(X.shape[1]):
                    gap = abs(X[i, k] - Y[j, k])
                    total = max(total, gap) if largest else total + real(gap**power)
                out[i, j] = total if largest else total**root
        return out

    return loop


def numba_loop(X, Y, p):
    return lambda: _plain_loop(p, X.dtype.type)(X, Y, np.empty((len(X), len(Y)), X.dtype))


# name: (package, a function of X, Y and p that gives the call to time, or None)
MATRIX_PEERS = {
    "SciPy": ("scipy", scipy),
    "SciPy on threads": ("scipy", scipy_on_threads),
    "scikit-learn": ("sklearn", scikit_learn),
    "PyTorch": ("torch", pytorch),
    "FAISS": ("faiss", faiss),
    "JAX": ("jax", jax),
    "NumKong": ("numkong", numkong),
    "Numba loop": ("numba", numba_loop),
}


def faiss_knn(X, Y, p, k):
    from faiss import knn

    def call():
        single = (np.asarray(rows, np.float32) for rows in (X, Y))
        distances, indices = knn(*single, k, faiss_metric(p))
        return np.sqrt(abs(distances)) if p == 2 else distances, indices

    return call


def scikit_learn_knn(X, Y, p, k, algorithm="brute"):
    from sklearn.neighbors import NearestNeighbors

    return lambda: NearestNeighbors(algorithm=algorithm, p=p, n_jobs=-1).fit(Y).kneighbors(X, k)


def faiss_radius(X, Y, p, r):
    from faiss import IndexFlat

    def call():
        index = IndexFlat(X.shape[1], faiss_metric(p))
        index.add(Y)
        return np.diff(index.range_search(X, float(r) ** p)[0])

    return call


def scikit_learn_radius(X, Y, p, r):
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(algorithm="brute", p=p, n_jobs=-1)
    return lambda: np.array([len(row) for row in search.fit(Y).radius_neighbors(X, r)[0]])


KNN_PEERS = {"scikit-learn": ("sklearn", scikit_learn_knn), "FAISS": ("faiss", faiss_knn)}
RADIUS_PEERS = {"scikit-learn": ("sklearn", scikit_learn_radius), "FAISS": ("faiss", faiss_radius)}


def installed(table):
    return {name: make for name, (package, make) in table.items() if find_spec(package)}
