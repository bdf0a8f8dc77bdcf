"""The cells that compute whole matrices."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial import distance
from sklearn.metrics.pairwise import manhattan_distances, nan_euclidean_distances

import fastdist

from . import ceilings
from .cell import CEILING, US, Cell, bound_for, gaussian, two_sets
from .peers import MATRIX_PEERS, installed, scipy_metric

FLOATS = "float32", "float64"
ROWS_BY_WIDTH = {2: 4001, 3: 4001, 16: 3001, 32: 3001, 100: 2003, 128: 2048, 384: 1501, 1536: 1001}


def error(D, *sets, **options):
    return fastdist.verify(np.asarray(D), *sets, sample=2000, **options).max_relative_error


def calling(function, *fixed, **options):
    return lambda *data: partial(function, *data, *fixed, **options)


def target_for(p, d, dtype):
    if p in (1, np.inf):
        return 3
    if p == 2:
        return 2 if d <= 32 else 1.5 if d <= 128 and dtype == "float64" else 1
    return 10


def against_all():
    for p in 1, 2, np.inf, 3, 5, 8, 2.5, 1.7:
        usual = p in (1, 2, np.inf)
        for dtype in FLOATS:
            for d in ROWS_BY_WIDTH if usual else (3, 16, 128, 1536):
                n = ROWS_BY_WIDTH[d]
                # The peers take half a minute on the full sizes at other p.
                m = n if usual else max(61, min(n // 2, 2**26 // (n * d)) | 1)
                contenders = {US: calling(fastdist.cdist, p=p)}
                contenders |= {k: partial(v, p=p) for k, v in installed(MATRIX_PEERS).items()}
                contenders[CEILING + "arithmetic"] = lambda X, Y, p=p: ceilings.arithmetic(
                    X.size * len(Y), X.dtype, p
                )
                contenders[CEILING + "result"] = lambda X, Y: ceilings.fresh_result(
                    len(X) * len(Y), X.dtype
                )
                yield Cell(
                    f"Two sets, p = {p}" if usual else "Two sets, other p",
                    f"p={p} {dtype} {m}x{n}x{d}",
                    target_for(p, d, dtype),
                    partial(two_sets, m, n, d, dtype),
                    contenders,
                    partial(error, p=p),
                    bound_for(dtype),
                    quick=(d == 128 and p in (1, 2, np.inf, 5, 1.7)) or (d, p) == (3, 2),
                )


def one_triangle(X, factors=0):
    return ceilings.arithmetic(X.size * (len(X) - 1) // 2, X.dtype, 2, factors)


def one_set():
    for dtype in FLOATS:
        for n, d in (3001, 64), (2003, 384):
            cell = partial(
                Cell,
                "One set",
                data=lambda n=n, d=d, dtype=dtype: (gaussian(n, d, dtype),),
                bound=bound_for(dtype),
                quick=d == 64,
            )
            size, w = f"{dtype} {n}x{d}", np.linspace(1, 2, d)
            both = {
                US: calling(fastdist.cdist),
                "our two sets": lambda X: partial(fastdist.cdist, X, X),
            }
            both[CEILING + "result"] = lambda X: ceilings.fresh_result(len(X) ** 2, X.dtype)
            both[CEILING + "arithmetic"] = one_triangle
            yield cell(f"square {size}", 1.7, contenders=both, error=error)
            for label, target, metric, options in [
                ("pdist", 8, "euclidean", {}),
                ("pdist weighted", 10, "euclidean", {"w": w}),
                ("pdist normalized", 10, "seuclidean", {}),
            ]:
                contenders = {
                    name: calling(module.pdist, metric, **options)
                    for name, module in ((US, fastdist), ("SciPy", distance))
                }
                factors = int(label != "pdist")
                contenders[CEILING + "arithmetic"] = partial(one_triangle, factors=factors)
                yield cell(
                    f"{label} {size}",
                    target,
                    contenders=contenders,
                    error=partial(error, metric=metric, **options),
                )


def with_gaps(m, n, d, dtype):
    sets = two_sets(m, n, d, dtype)
    for rows in sets:
        rows[gaussian(*rows.shape, dtype, seed=2) > 1.28] = np.nan
    return sets


def random_bytes(m, n, d):
    return np.split(np.random.default_rng(0).integers(0, 256, (m + n, d), np.uint8), [m])


def other_data():
    for dtype in FLOATS:
        for d in 16, 128, 768:
            yield Cell(
                "Missing values and bytes",
                f"omit {dtype} 2003x2003x{d}",
                8,
                partial(with_gaps, 2003, 2003, d, dtype),
                {
                    US: calling(fastdist.cdist, nan_policy="omit"),
                    "scikit-learn": calling(nan_euclidean_distances),
                },
                partial(error, nan_policy="omit"),
                bound_for(dtype),
                quick=d == 128,
            )
    for p, target in (1, 3), (2, 1.3):
        for d in 128, 784:
            contenders = {
                US: calling(fastdist.cdist, p=p),
                "our float32": lambda X, Y, p=p: partial(
                    fastdist.cdist, X.astype("f4"), Y.astype("f4"), p=p
                ),
                CEILING + "result": lambda X, Y: ceilings.fresh_result(len(X) * len(Y), float),
            }
            yield Cell(
                "Missing values and bytes",
                f"uint8 p={p} 3001x3001x{d}",
                target,
                partial(random_bytes, 3001, 3001, d),
                contenders,
                partial(error, p=p),
                1e-13,
            )


def cliffs():
    kinds = {
        "all duplicates": (2, lambda X: X * 0 + X[0, 0].round()),
        "a NaN in every row": (2, lambda X: np.where(np.arange(X.shape[1]) == 5, np.nan, X)),
        "tiny values": (2, lambda X: X * np.finfo(X.dtype).tiny ** 0.7),
        "overflow": (100, lambda X: X * 3000),
    }
    for dtype in FLOATS:
        for kind, (p, spoil) in kinds.items():
            m = 1001 if p == 2 else 101

            def data(spoil=spoil, m=m, dtype=dtype):
                return np.split(spoil(gaussian(m + 1001, 128, dtype)), [m])

            contenders = {
                US: calling(fastdist.cdist, p=p),
                "SciPy": calling(distance.cdist, **scipy_metric(p)),
            }
            yield Cell(
                "Awkward data",
                f"{kind}, p={p} {dtype} {m}x1001x128",
                2,
                data,
                contenders,
                partial(error, p=p),
                bound_for(dtype),
            )


def plain_numpy(X, Y):
    gaps = X - Y
    return np.sqrt(np.einsum("ij,ij->i", gaps, gaps))


def paired_error(found, X, Y):
    return float(
        abs(found[:999] / fastdist.reference.paired(X[:999], Y[:999], dtype=float) - 1).max()
    )


def thin():
    for dtype in FLOATS:
        for n, d in (1_000_003, 3), (100_003, 128), (10_007, 1536):
            cell = partial(Cell, "Thin shapes", target=2, bound=bound_for(dtype), quick=d == 128)
            for shape in (1, n), (n, 1):
                contenders = {
                    US: calling(fastdist.cdist),
                    "SciPy": calling(distance.cdist),
                    "NumPy": lambda X, Y: lambda: plain_numpy(X, Y).reshape(len(X), len(Y)),
                    CEILING + "one pass": ceilings.one_pass,
                }
                yield cell(
                    f"{dtype} {shape[0]}x{shape[1]}x{d}",
                    data=partial(two_sets, *shape, d, dtype),
                    contenders=contenders,
                    error=error,
                )
            contenders = {
                US: calling(fastdist.paired),
                "NumPy": calling(plain_numpy),
                CEILING + "one pass": ceilings.one_pass,
            }
            yield cell(
                f"paired {dtype} {n}x{d}",
                data=partial(two_sets, n, n, d, dtype),
                contenders=contenders,
                error=paired_error,
            )
        for label, make in ("to matrix", fastdist.pdist), ("to vector", fastdist.cdist):
            yield Cell(
                "Thin shapes",
                f"squareform {label} {dtype} 4001",
                2,
                lambda make=make, dtype=dtype: (make(gaussian(4001, 3, dtype)),),
                {US: calling(fastdist.squareform), "SciPy": calling(distance.squareform)},
                lambda found, X: float(abs(found - distance.squareform(X)).max()),
                0,
            )


def small():
    for (m, d), target in ((100, 16), 3), ((10, 3), 0.5):
        for dtype in FLOATS:
            contenders = {US: calling(fastdist.cdist), "SciPy": calling(distance.cdist)}
            yield Cell(
                "Small calls",
                f"cdist {dtype} {m}x{m}x{d}",
                target,
                partial(two_sets, m, m, d, dtype),
                contenders,
                error,
                bound_for(dtype),
            )
    for name, fixed in ("euclidean", ()), ("cityblock", ()), ("minkowski", (1.7,)):
        for d in 3, 1000:
            ours, theirs = (getattr(module, name) for module in (fastdist, distance))
            yield Cell(
                "Small calls",
                f"{name}, one pair of {d}",
                0.5,
                lambda d=d: tuple(gaussian(2, d, float)),
                {US: calling(ours, *fixed), "SciPy": calling(theirs, *fixed)},
                lambda found, u, v, theirs=theirs, fixed=fixed: abs(
                    found / theirs(u, v, *fixed) - 1
                ),
                1e-13,
            )


def scaling():
    for p, d in (2, 128), (1, 768), (1.7, 32):
        contenders = {
            US: calling(fastdist.cdist, p=p, workers=2),
            "one thread": calling(fastdist.cdist, p=p, workers=1),
        }
        yield Cell(
            "Scaling",
            f"two threads, p={p} float32 3001x3001x{d}",
            1.8,
            partial(two_sets, 3001, 3001, d, "float32"),
            contenders,
            partial(error, p=p),
            1e-5,
        )

    def in_pieces(X, Y):
        """The same pairs as 100 calls of the usual size: a ratio of 1 is a flat time per pair."""
        return lambda: [fastdist.cdist(a, b) for a in np.split(X, 10) for b in np.split(Y, 10)]

    for d in 3, 128:
        contenders = {US: calling(fastdist.cdist), "100 usual calls": in_pieces}
        yield Cell(
            "Scaling",
            f"10x the rows, float32 20030x20030x{d}",
            0.9,
            partial(two_sets, 20030, 20030, d, "float32"),
            contenders,
            lambda D, X, Y: error(
                np.block([D[i : i + 10] for i in range(0, 100, 10)]) if isinstance(D, list) else D,
                X,
                Y,
            ),
            1e-5,
            quick=False,
        )


def stacks():
    def data(dtype):
        return [rows.reshape(10_000, 20, 3) for rows in two_sets(200_000, 200_000, 3, dtype)]

    rivals = installed({"PyTorch": MATRIX_PEERS["PyTorch"]})
    for dtype in FLOATS:
        for p in 1, 2:
            contenders = {US: calling(fastdist.cdist, p=p)} | {
                k: partial(v, p=p) for k, v in rivals.items()
            }
            yield Cell(
                "Stacks and sparse rows",
                f"stacks p={p} {dtype} 10000x20x20x3",
                2,
                partial(data, dtype),
                contenders,
                partial(error, p=p),
                bound_for(dtype),
            )


def sparse_sets(m, n, d, per_row):
    random = np.random.default_rng(0)
    return [
        sparse.random_array((rows, d), density=per_row / d, format="csr", random_state=random)
        for rows in (m, n)
    ]


def sparse_rows():
    for m, d, per_row in (2003, 1_000_000, 50), (1001, 20_000, 200), (1001, 500, 100):
        contenders = {
            US: calling(fastdist.cdist, p=1),
            "scikit-learn": calling(manhattan_distances),
        }
        yield Cell(
            "Stacks and sparse rows",
            f"sparse p=1 {m}x{m}x{d}, {per_row} a row",
            2,
            partial(sparse_sets, m, m, d, per_row),
            contenders,
            lambda D, X, Y: fastdist.verify(D, X, Y, p=1, sample=20).max_relative_error,
            1e-13,
        )


def cells():
    for group in (
        against_all,
        one_set,
        other_data,
        cliffs,
        thin,
        small,
        scaling,
        stacks,
        sparse_rows,
    ):
        yield from group()
