"""The cells that search for neighbours. Any preparation is timed too."""

from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.spatial import KDTree

import fastdist
from fastdist._cpu import search

from . import ceilings
from .cell import CEILING, US, Cell, bound_for, gaussian, two_sets
from .peers import KNN_PEERS, RADIUS_PEERS, installed

CHECKED_QUERIES = 20


def search_data(kind, m, n, d, dtype):
    X, Y = two_sets(m, n, d, dtype)
    centres = gaussian(50, d, dtype, seed=3) * 5
    for rows in X, Y:
        if kind == "clustered":
            rows += centres[np.random.default_rng(len(rows)).integers(50, size=len(rows))]
        elif kind == "offset":
            rows += 1000
        elif kind == "two far clusters":  # each is within one step of any grid that spans both
            rows[::2] += 1e5
        elif kind == "uneven columns":
            rows *= np.logspace(-4, 4, d, dtype=dtype)
        elif kind == "lognormal":
            np.exp(2 * rows, out=rows)
    if kind == "equal rows":
        Y[:] = Y[0]
    return X, Y


def true_rows(X, Y, p):
    return fastdist.cdist(X[:CHECKED_QUERIES], Y, p=p, dtype=float)


def knn_error(found, X, Y, p):
    """Of the distances given, and of the true distances of the rows given."""
    (distances, indices), D = (part[:CHECKED_QUERIES] for part in found), true_rows(X, Y, p)
    best = np.sort(D)[:, : indices.shape[1]]
    return float(
        max(abs(d / best - 1).max() for d in (distances, np.take_along_axis(D, indices, 1)))
    )


def radius_error(counts, X, Y, r, p):
    """The share of neighbours missed or added, other than those within rounding of the radius."""
    D, slack, counts = true_rows(X, Y, p), bound_for(X.dtype), counts[:CHECKED_QUERIES].astype(int)
    least, most = ((r * factor >= D).sum(axis=1) for factor in (1 - slack, 1 + slack))
    return float(abs(counts - counts.clip(least, most)).sum() / most.sum())


def shapes():
    """Kind of data, queries, rows, columns and k."""
    for d, n in (16, 100_003), (128, 50_021), (768, 20_011):
        yield "gaussian", 1, n, d, 10
        yield "clustered", 1, n, d, 100
        yield "gaussian", 100, n, d, 10
        yield "clustered", 100, n, d, 100
        yield "offset", 2000, n, d, 100
        yield "clustered", 10_000, n // 2, d, 10
    # Few rows, where planning and selection weigh the most.
    yield "gaussian", 100, 10_007, 64, 10
    yield "offset", 10_000, 1009, 32, 100


def against_peers():
    for p in 2, 1:
        for dtype in "float32", "float64":
            for kind, m, n, d, k in shapes():
                if p == 1 and m * d > 10**6:  # the peers take a minute
                    m = 10**6 // d
                data = partial(search_data, kind, m, n, d, dtype)
                target = 1.5 if (dtype, p) == ("float32", 2) and d >= 256 else 2
                label, quick = f"p={p} {dtype} {kind} {m}x{n}x{d}", d == 128 and m == 100
                contenders = {US: lambda X, Y, p=p, k=k: partial(fastdist.knn, X, Y, p=p, k=k)}
                contenders |= {
                    name: partial(make, p=p, k=k) for name, make in installed(KNN_PEERS).items()
                }
                contenders[CEILING + "one pass"] = ceilings.one_pass
                yield Cell(
                    "Nearest neighbours",
                    f"{label} k={k}",
                    target,
                    data,
                    contenders,
                    partial(knn_error, p=p),
                    bound_for(dtype),
                    quick,
                )
                if k == 10:
                    yield radius_cell(label, target, data, p, quick)


def radius_cell(label, target, data, p, quick):
    def with_radius():
        X, Y = data()
        return X, Y, float(np.quantile(true_rows(X, Y, p), 30 / len(Y)))

    contenders = {US: lambda X, Y, r: lambda: np.diff(fastdist.radius(X, Y, p=p, r=r).indptr)}
    for name, make in installed(RADIUS_PEERS).items():
        contenders[name] = lambda X, Y, r, make=make: make(X, Y, p, r)
    contenders[CEILING + "one pass"] = lambda X, Y, r: ceilings.one_pass(X, Y)
    return Cell(
        "Radius", label, target, with_radius, contenders, partial(radius_error, p=p), 0, quick
    )


def planned_knn(X, Y, p, filters):
    """Naming an option keeps a call off the short cut, so that one switch serves each filter."""
    switches = {
        name: getattr(search, name) if filters else lambda *_: False
        for name in ("is_worth_sifting", "is_worth_screening")
    }

    def call():
        with patch.multiple(search, **switches):
            return fastdist.knn(X, Y, p=p, k=10, progress=False)

    return call


def useless_filter():
    crowded = ("equal rows", 1), ("two far clusters", 100), ("two far clusters", 2000)
    for p in 1, 2:
        for kind, m in *crowded, ("uneven columns", 100), ("lognormal", 100):
            contenders = {
                US: partial(planned_knn, p=p, filters=True),
                "no filter": partial(planned_knn, p=p, filters=False),
            }
            yield Cell(
                "Where the filter prunes little",
                f"p={p} float32 {kind} {m}x50021x128",
                1 / 1.2,
                partial(search_data, kind, m, 50_021, 128, "float32"),
                contenders,
                partial(knn_error, p=p),
                1e-5,
                turns=12,  # the difference sought is smaller than a shared machine's noise
            )


def trees():
    for n in 1000, 10_000, 100_000:
        for d in 2, 4, 8, 12:
            m = min(n, 10_000)
            contenders = {
                US: lambda X, Y: partial(fastdist.knn, X, Y, k=10),
                "KDTree": lambda X, Y: lambda: KDTree(Y).query(X, 10, workers=-1),
            }
            yield Cell(
                "Against a KD-tree",
                f"float64 {m}x{n}x{d} k=10",
                None,
                partial(two_sets, m, n, d, float),
                contenders,
                partial(knn_error, p=2),
                1e-13,
                quick=False,
            )


def cells():
    for group in against_peers, useless_filter, trees:
        yield from group()
