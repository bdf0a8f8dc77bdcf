"""`knn` and `radius` equal a stable sort and a comparison of `cdist`, whatever the filter meets."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from support import FLOATS, assert_same, inf, nan, points

import fastdist
from fastdist._cpu import direct, encoding, kernels, nearest, search, target, within
from fastdist._cpu.candidates import Candidates
from fastdist._cpu.encoder import LARGEST_RADIUS
from fastdist._cpu.encoding import Sieve
from fastdist._cpu.job import Job
from fastdist._cpu.screen import screened
from fastdist._problem import as_sets, prepare
from fastdist._variant import FULL


def check_searches(X, Y, ks, quantiles=(0.002,), **options):
    D = fastdist.cdist(X, Y, **options)
    order = np.argsort(D, axis=1, kind="stable")
    others = np.ones(D.shape, bool)
    if Y is None:
        np.fill_diagonal(others, False)
        order = order[order != np.arange(len(D))[:, None]].reshape(len(D), -1)
    for k in ks:
        distances, indices = fastdist.knn(X, Y, k=k, **options)
        assert_same(indices, order[:, :k])
        assert_same(distances, np.take_along_axis(D, indices, axis=1))
    for r in np.nanquantile(D[:20], quantiles, method="lower"):
        found, near = fastdist.radius(X, Y, r=r, **options), (r >= D) & others
        assert_same(found.indices, np.nonzero(near)[1])
        assert_same(found.distances, D[near])
        assert_same(np.diff(found.indptr), near.sum(axis=1))
        assert found.shape == D.shape


def with_rows(X, step, values):
    X[::step] = values
    return X


AWKWARD = {
    "gaussian": lambda X: X,
    "ties": lambda X: np.sign(X),
    "duplicates": lambda X: X[np.arange(len(X)) % 50],
    "all equal": lambda X: X * 0 + 1,
    "outliers": lambda X: with_rows(
        X, 13, X[::13] * 10.0 ** (np.arange(len(X[::13])) % 35)[:, None]
    ),
    "huge offset": lambda X: X + 1e6,
    "uneven columns": lambda X: X * np.logspace(-9, 9, X.shape[1]),
    "tight clusters": lambda X: X * 1e-4 + X[np.arange(len(X)) % 40],
    "ever nearer": lambda X: X * 0.01 + np.linspace(0, 9, len(X))[:, None],
    "not finite": lambda X: with_rows(with_rows(X, 7, nan), 11, inf),
    "tiny": lambda X: X * 1e-36,
}


@pytest.fixture
def eager_sieve(monkeypatch):
    """Even searches that are too small or too crowded to gain by a sieve get one."""
    monkeypatch.setattr(Sieve, "is_promising", lambda *_: True)
    monkeypatch.setattr(encoding, "_saved_by_pair", lambda _: inf)
    monkeypatch.setattr(encoding, "_time_saved", lambda *_: inf)
    monkeypatch.setattr(direct, "MOST_QUERIES", 0)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("kind", AWKWARD)
def test_data_that_defeats_a_filter(compiled, eager_sieve, kind, p, dtype):
    rows = AWKWARD[kind](points(6070, 35)).astype(dtype)
    check_searches(rows[-70:], rows[:-70], [1, 30], p=p, backend=compiled)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("kind", ["gaussian", "ties", "tight clusters", "not finite"])
def test_the_filter_on_few_columns(eager_sieve, kind, d):
    rows = AWKWARD[kind](points(6070, d))
    check_searches(rows[-70:], rows[:-70], [1, 30])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [1, 2])
def test_the_bound_holds_for_the_worst_rounding(p, dtype):
    # Rows just either side of half a step are as near as can be, and round a whole step apart.
    for d in 8, 13, 200:
        steps = np.floor(points(40, d) * 30)
        offsets = np.array([0, 0.01, 0.25, 0.499, 0.501, 0.99])[:, None, None]
        X = (steps + offsets).reshape(-1, d).astype(dtype)
        problem = prepare(as_sets(X, X, ("X", "Y")), "minkowski", p=p)
        extent = 127 if p == 1 else LARGEST_RADIUS
        sieve = Sieve(problem, np.zeros(d), np.ones(d), extent)
        codes, keys = sieve.read(problem.x), np.empty((240, 240), sieve.variant.result)
        kernels.matrix(sieve.variant)(codes, codes, p, sieve.factors, keys, 0, 0, 240, FULL)
        slack = sieve.key_above(fastdist.cdist(X, X, p=p)) - keys
        assert 0 <= slack.min() < d


@pytest.mark.parametrize("d", [64, 768])
@pytest.mark.parametrize("p", [1, 2] if target.X86 else [2])
@pytest.mark.parametrize("workers", [1, 4])
def test_the_filter_settles_ordinary_queries(monkeypatch, workers, p, d):
    unsettled, original = [], nearest._scan_exactly

    def counting(search, queries, part):
        unsettled.append(len(queries))
        return original(search, queries, part)

    monkeypatch.setattr(nearest, "_scan_exactly", counting)
    fastdist.knn(points(200, d) + 100, points(20_000, d) + 100, k=10, p=p, workers=workers)
    assert max(unsettled, default=0) <= 10


@pytest.mark.parametrize("dtype", FLOATS)
def test_outliers_and_gaps_in_the_sample_leave_the_grid_fine(eager_sieve, dtype):
    def steps_per_unit(Y):
        sieve = encoding.sieve_for(prepare(as_sets(Y, Y, ("X", "Y")), "minkowski"), 1)
        return sieve and sieve.key_above(1e3) ** 0.5 / 1e3

    Y = points(96, 37, dtype)
    clean = steps_per_unit(Y)
    assert steps_per_unit(Y + 1e5) == pytest.approx(clean, rel=0.01)
    Y[::7], Y[::11, 36], Y[::13, 0] = 1e9, nan, -inf
    assert steps_per_unit(Y) == pytest.approx(clean, rel=0.2)
    assert steps_per_unit(with_rows(Y, 2, nan)) is None


def sieve_of(rows, p, kept=10, r=None):
    problem = prepare(as_sets(rows[:100], rows[100:], ("X", "Y")), "minkowski", p=p)
    return encoding.sieve_for(problem, kept, r)


def in_clusters(X, count, apart):
    centres = points(count, X.shape[1], seed=2) * apart
    return X + centres[np.random.default_rng(0).integers(count, size=len(X))]


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("d", [16, 768])
def test_a_sample_tells_whether_a_sieve_is_of_use(d, p):
    X = points(10_000, d, "float32")
    near, far = np.quantile(fastdist.cdist(X[:9], X[100:], p=p), [0.001, 0.2])
    assert sieve_of(X, p)
    assert sieve_of(in_clusters(X, 50, 5), p)
    assert sieve_of(with_rows(X.copy(), 9, X[1]), p)
    assert sieve_of(X, p, 0, near)
    assert not sieve_of(X, p, 0, far)
    assert not sieve_of(in_clusters(X, 12, 1e4), p)
    assert not sieve_of(in_clusters(X, 2, 20 if p == 1 else 2000), p)


def test_a_large_minority_is_not_taken_for_outliers():
    X = points(5000, 16)
    clean = sieve_of(X, 2).key_above(1e3)
    X[np.random.default_rng(0).random(len(X)) < 0.4] += 30
    assert sieve_of(X, 2).key_above(1e3) < clean / 9


@pytest.fixture
def eager_threads(monkeypatch):
    """Even small searches split y among the threads."""
    monkeypatch.setattr(search, "WORTH_A_THREAD", 1)
    monkeypatch.setattr(search, "selection_cost", lambda *_: 0)
    monkeypatch.setattr(direct, "WORTH_A_PART", 1)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("kind", AWKWARD)
def test_candidates_from_parts_of_the_rows(eager_sieve, eager_threads, kind, p):
    rows = AWKWARD[kind](points(6070, 35)).astype("float32")
    check_searches(rows[-70:], rows[:-70], [1, 30], p=p, workers=3)


def test_every_query_is_given_up_on_in_a_different_part(eager_sieve, eager_threads):
    Y = points(40_000, 16, "float32")
    X = Y[np.arange(64) % 4 * 10_000 + 3000]
    for start in range(3000, 40_000, 10_000):
        Y[start : start + 3000] = Y[start]
    X[0] = Y[100:125] = Y[-2:] = nan
    check_searches(X, Y, [5], (), workers=4)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(
    ("dtype", "w", "scale"), [("f8", 1, 1e-310), ("f8", 1e300, 1e-200), ("f4", 1e11, 1e-34)]
)
def test_a_constant_column_whose_factor_overflows(eager_sieve, p, dtype, w, scale):
    Y = points(1500, 9, dtype) * (np.arange(9) > 0)
    check_searches(Y[:30], Y, [3], p=p, w=[w] + [1] * 8, scale=[scale] + [1] * 8)


def test_one_set_in_parts(eager_sieve, eager_threads):
    rows = with_rows(points(2700, 9), 50, nan)
    check_searches(rows, None, [3], workers=12)


# Naming any other option leaves the short cut for plain arrays.
WAYS = {"short cut": {}, "threads": {"workers": 3}, "planned": {"workers": 3, "progress": False}}

FOR_A_SCREEN = AWKWARD | {
    "near the top": lambda X: X * 1e18,
    "sums that just overflow": lambda X: np.abs(X) * 5e36 * (np.arange(len(X)) % 9 > 0)[:, None],
    "few finite": lambda X: np.vstack([X[:-4] * nan, X[-4:]])[np.r_[-1, -2, 2 : len(X)]],
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("kind", FOR_A_SCREEN)
def test_a_few_queries(eager_threads, kind, p, dtype):
    for m, d in (1, 9), (1, 117), (2, 35), (5, 64):
        rows = FOR_A_SCREEN[kind](points(4006, d)).astype(dtype)
        for options in WAYS.values():
            check_searches(rows[-m:], rows[:-m], [1, 5], p=p, **{"workers": 1} | options)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("d", [13, 100, 2500])
def test_rows_that_only_the_order_of_a_sum_tells_apart(d, p, dtype):
    Y = np.full((2000, d), 100, dtype)
    cells = np.tile(points(1, d) ** 3, (200, 1))
    Y[::10] = np.random.default_rng(0).permuted(cells, axis=1)
    check_searches(Y[:1] * 0, Y, [1, 5], (0, 0.01, 0.05), p=p, workers=1)


@pytest.mark.parametrize(
    "options",
    [{"p": inf}, {"metric": "sqeuclidean", "w": np.arange(99), "scale": np.logspace(-2, 2, 99)}],
    ids=lambda options: " ".join(options),
)
def test_a_few_queries_with_options(options):
    Y = with_rows(points(3000, 99), 9, nan)
    for m in 1, 2:
        check_searches(points(m, 99, seed=1), Y, [5], **options)


@pytest.mark.parametrize("kind", ["gaussian", "ties", "duplicates", "ever nearer", "not finite"])
def test_a_screen_over_rows_that_come_in_blocks(monkeypatch, kind):
    monkeypatch.setattr(Job, "block_bytes", 100_000)
    rows = AWKWARD[kind](points(9003, 20))
    check_searches(rows[-3:], np.asfortranarray(rows[:-3]), [1, 40], (0.002, 0.5))


@pytest.mark.parametrize(("kind", "is_of_use"), [("huge offset", True), ("all equal", False)])
def test_the_screen_gives_up_only_where_it_is_no_use(kind, is_of_use):
    rows = AWKWARD[kind](points(20_001, 40))
    job = Job(prepare(as_sets(rows[:1], rows[1:], ("X", "Y")), "minkowski"))
    done = Candidates(job, rows[:1], 10).offer(screened(job.variant), rows[1:], 0, True)
    assert done == 20_000 if is_of_use else done < 500


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", ["gaussian", "ties", "duplicates", "not finite"])
def test_every_length_of_a_ranking(eager_threads, kind, dtype):
    rows = AWKWARD[kind](points(4500, 3)).astype(dtype)
    ks = [*range(2, 70), 127, 128, 129, 255, 256, 257, 511, 512, 513, 1023, 1024, 1025, 4500]
    for workers in 1, 3:
        check_searches(rows[:3], rows, ks, (), workers=workers)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("kind", ["outliers", "ties", "tight clusters", "ever nearer"])
def test_no_list_is_written_to_its_end(monkeypatch, eager_sieve, eager_threads, kind, p):
    made, original, guard = [], Candidates.__init__, -123

    def guarded(self, *arguments):
        original(self, *arguments)
        self.keys[:, -1] = self.indices[:, -1] = guard
        made.extend((self.keys[:, -1], self.indices[:, -1]))

    monkeypatch.setattr(Candidates, "__init__", guarded)
    rows = AWKWARD[kind](points(7000, 20)).astype("float32")
    for m, workers in (2, 1), (3, 8), (50, 1), (50, 6):
        check_searches(rows[-m:], rows[:-m], [1, 46, 821, 1939], (), p=p, workers=workers)
    assert set(np.concatenate(made)) == {guard}


@pytest.mark.parametrize("order", "CF")
def test_a_nan_among_the_candidates_comes_last_whatever_its_bits(eager_sieve, order):
    # At p = 1 such a row's codes can be near: NaN is coded as the grid's lowest value.
    Y = points(3000, 40).copy(order)
    Y[:30, 5] = -50
    Y[30:60] = Y[60:90] = Y[:30]
    Y[60:90, 5] = np.int64(-1).view(float)
    check_searches(Y[:30].copy(), Y, [2], (), p=1)


def test_candidates_measured_in_the_order_of_their_rows(eager_sieve, monkeypatch):
    monkeypatch.setattr(search, "CACHE_BYTES", 0)
    check_searches(points(30, 130), points(3000, 130), [7])


@pytest.mark.parametrize("call", [partial(fastdist.knn, k=3), partial(fastdist.radius, r=1)])
def test_the_progress_of_one_query_moves_with_the_rows(monkeypatch, call):
    steps = []
    monkeypatch.setattr(search, "progress_bar", lambda *_: nullcontext(steps.append))
    monkeypatch.setattr(search, "LONGEST_TASK", 10_000)
    call(points(1, 20), points(20_000, 20), progress=True)
    assert len(steps) > 5
    assert sum(steps) == 20_000


@pytest.mark.parametrize("batch", [0, 300])
def test_a_sieve_that_stops_paying_midway_through_a_batch(eager_sieve, monkeypatch, batch):
    monkeypatch.setattr(within, "BATCH", batch)
    monkeypatch.setattr(Sieve, "block_bytes", 20_000)
    X, Y = points(60, 20), points(5000, 20, seed=1)
    Y[3000:3500] *= 0.01
    check_searches(X, Y, (), (0.002, 0.08), workers=1)


def test_more_matches_than_the_short_cut_lists():
    Y = points(30_000, 2)
    assert_same(fastdist.radius(Y[:10], Y, r=inf, workers=1).indptr, np.arange(11) * len(Y))


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "sqeuclidean", "w": np.arange(12), "scale": np.logspace(-2, 2, 12)},
        {"p": 1, "w": np.arange(12)},
        {"p": 1.7, "nan_policy": "omit"},
        {"p": inf},
        {"dtype": "float32"},
    ],
    ids=lambda options: " ".join(options),
)
def test_every_option(backend, eager_sieve, options):
    X, Y = points(60, 12), points(3000, 12)
    Y[::9, 3] = nan
    check_searches(X, np.asfortranarray(Y), [5], backend=backend, **options)


@pytest.mark.parametrize(("m", "n"), [(1, 1), (3, 40), (1, 150_000), (1300, 70)])
@pytest.mark.parametrize("workers", [1, 5])
def test_shapes_and_threads(backend, m, n, workers):
    X, Y = np.round(points(m, 4) * 3), np.round(points(n, 4, seed=1) * 3)
    ks = {1, min(n, 33), min(n, 5000)}
    check_searches(X, Y, ks, (0, 0.3, 1), workers=workers, backend=backend)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", ["ties", "not finite", "outliers"])
def test_many_rows_against_a_few_centres(compiled, kind, dtype):
    rows = AWKWARD[kind](points(20_003, 5)).astype(dtype)
    for n in 1, 2, 13:
        check_searches(rows, rows[:n], [1], (), backend=compiled)


@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_integers(compiled, dtype):
    X = np.abs(points(500, 20) * 9).astype(dtype) + (2**60 if dtype == "int64" else 0)
    check_searches(X[:60], X, [1, 7], backend=compiled)


@pytest.mark.parametrize("n", [40, 2400])
def test_a_row_is_not_its_own_neighbour_but_its_duplicates_are(backend, eager_sieve, n):
    X = points(n, 4)
    X[10:20], X[25] = X[0], nan
    check_searches(X, None, [1, 3] if n > 40 else [1, 3, 39], (0, 0.01), backend=backend)


def test_nearest_far_from_the_origin(backend):
    found = fastdist.knn([[1.7e9]], 1.7e9 + np.array([[9], [6], [1]]), k=1, backend=backend)
    assert (found.indices[0, 0], found.distances[0, 0]) == (2, 1)


def test_ties_go_to_the_lower_index(backend):
    axes = np.vstack([np.eye(4), -np.eye(4)])
    assert fastdist.knn(np.zeros((1, 4)), axes, k=3, backend=backend).indices.tolist() == [
        [0, 1, 2]
    ]


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_row_on_the_radius_is_included(backend, dtype):
    X = np.array([[0, 0, 0], [1, 1, 1], [0, 0, 0]], dtype)
    graph = fastdist.radius(X, r=np.sqrt(3), backend=backend).tocsr()
    assert graph.nnz == 6
    assert_same(graph.toarray(), fastdist.cdist(X))


def test_empty_searches(backend):
    X = points(3, 2)
    assert fastdist.knn(X[:0], X, k=2, backend=backend).indices.shape == (0, 2)
    assert fastdist.knn(X[:, :0], k=2, backend=backend).indices.tolist() == [[1, 2], [0, 2], [0, 1]]
    assert fastdist.radius(X, X[:0], r=1, backend=backend).indptr.tolist() == [0] * 4


def test_bad_k_and_r():
    X = points(3, 2)
    with pytest.raises(ValueError, match="candidates, 2, got 3"):
        fastdist.knn(X, k=3)
    with pytest.raises(ValueError, match="at least 1"):
        fastdist.knn(X, k=0)
    with pytest.raises(TypeError, match="integer"):
        fastdist.knn(X, k=1.5)
    for k, error in (4, ValueError), (0, ValueError), (1.0, TypeError), (True, TypeError):
        with pytest.raises(error, match="k must be"):
            fastdist.knn(X, X, k=k)
    for r in -1, nan:
        with pytest.raises(ValueError, match="at least 0"):
            fastdist.radius(X, r=r)
