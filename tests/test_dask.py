import os
import time
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from support import assert_same, inf, nan, points

import fastdist

X, Y = np.round(points(41, 6) * 2), np.round(points(33, 6, "float32", seed=1) * 2)
X[7, 2] = Y[30, 1] = nan


@pytest.mark.parametrize("chunks", [-1, (10, 4), ((1, 0, 29, 11), (2, 4))])
@pytest.mark.parametrize(
    "options", [{"p": 1}, {"scale": "mad", "w": [1, 0, 2, 3, 4, 5]}, {"metric": "seuclidean"}]
)
def test_one_set_in_any_chunks(chunks, options):
    lazy = da.from_array(X, chunks)
    D = fastdist.cdist(lazy, **options)
    assert isinstance(D, da.Array)
    assert_same(D.compute(), fastdist.cdist(X, **options))
    for k in 1, 12, 40:
        with dask.config.set(split_every=2):
            found = fastdist.knn(lazy, k=k, **options)
        assert found.indices.shape == (41, k)
        for got, expected in zip(
            dask.compute(*found), fastdist.knn(X, k=k, **options), strict=True
        ):
            assert_same(got, expected)


def test_two_sets_of_which_one_may_be_local():
    lazy_x, lazy_y = da.from_array(X, (9, 3)), da.from_array(Y, (2, 6))
    for pair in (lazy_x, lazy_y), (X, lazy_y), (lazy_x, Y):
        assert_same(
            fastdist.cdist(*pair, "seuclidean").compute(), fastdist.cdist(X, Y, "seuclidean")
        )
        assert_same(fastdist.knn(*pair, k=33).indices.compute(), fastdist.knn(X, Y, k=33).indices)
    assert fastdist.cdist(lazy_x[:0], lazy_y).compute().shape == (0, 33)
    assert fastdist.knn(lazy_x[:0], lazy_y, k=5).indices.compute().shape == (0, 5)


def test_a_mapped_file_beside_a_dask_array_is_not_copied(tmp_path):
    np.save(tmp_path / "Y.npy", points(100_000, 6))
    mapped, lazy = np.load(tmp_path / "Y.npy", "r"), da.from_array(X)
    expected = fastdist.knn(lazy, np.array(mapped), k=3).indices.compute()
    tracemalloc.start()
    try:
        with dask.config.set({"array.chunk-size": "1MB"}):
            found = fastdist.knn(lazy, mapped, k=3)
        assert tracemalloc.get_traced_memory()[1] < mapped.nbytes / 4
    finally:
        tracemalloc.stop()
    assert_same(found.indices.compute(), expected)


def test_names_of_a_table_beside_a_dask_array():
    table, w = pd.DataFrame({"a": [1.0], "b": [10.0]}), pd.Series({"b": 0, "a": 1})
    assert fastdist.cdist(da.zeros((1, 2)), table, w=w, scale={"b": 1, "a": 2}).compute() == 0.5


def test_nothing_is_computed_early_but_mistakes_show_at_once():
    def never(block):
        raise AssertionError

    lazy = da.zeros((10**6, 3), chunks=-1).map_blocks(never, meta=np.empty((0, 0)))
    assert np.prod(fastdist.cdist(lazy, scale="std").chunksize) * 8 <= 2**27
    with pytest.raises(ValueError, match="greater than 0"):
        fastdist.cdist(lazy, p=0)
    with pytest.raises(ValueError, match="column_scale"):
        fastdist.knn(lazy, lazy, k=1, scale="std")
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        fastdist.cdist(lazy[lazy[:, 0] > 0])
    with pytest.raises(ValueError, match="column 4"):
        fastdist.cdist(da.from_array(np.array([[0, 0, 0, 0, inf]] * 2), 2), scale="std").compute()


def test_a_cluster_gives_the_same_bits_when_a_worker_is_killed(tmp_path):
    rows, marker = points(900, 20), tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id == (3, 2) and not marker.exists():
            marker.touch()
            time.sleep(0.3)  # so that finished blocks are lost too
            os._exit(1)
        return block

    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster):
        lazy = da.from_array(rows, (150, 7))
        D = fastdist.cdist(lazy, p=1.7, scale="std")
        D.map_blocks(die_once, meta=D._meta).to_zarr(tmp_path / "D.zarr")
        assert marker.exists()
        assert_same(
            da.from_zarr(tmp_path / "D.zarr").compute(), fastdist.cdist(rows, p=1.7, scale="std")
        )
        assert_same(fastdist.knn(lazy, k=9).indices.compute(), fastdist.knn(rows, k=9).indices)
