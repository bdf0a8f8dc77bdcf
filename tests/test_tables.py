import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import assert_same, nan, run_python

import fastdist


def nullable_pandas(columns):
    return pd.DataFrame({name: pd.array(values) for name, values in columns.items()})


@pytest.fixture(params=[nullable_pandas, pl.DataFrame, pa.table])
def table(request):
    return request.param


def test_columns_are_matched_by_name(table):
    first = table({"height": [170, 173], "weight": [60.0, 64.0]})
    second = pd.DataFrame({"weight": [60], "height": [170]})
    assert_same(fastdist.cdist(first, second), np.array([[0.0], [5.0]]))
    w, scale = {"weight": 0, "height": 1}, pd.Series({"weight": 1, "height": 3})
    assert fastdist.cdist(second, first, w=w, scale=scale)[0, 1] == 1
    for name in "w", "scale":
        with pytest.raises(ValueError, match="different orders"):
            fastdist.cdist(first, second, **{name: [1, 2]})
    with pytest.raises(ValueError, match=r"missing=\['height'\], unknown=\['hieght'\]"):
        fastdist.pdist(first, w={"weight": 1, "hieght": 1})


def test_other_names(table):
    first = table({"a": [0], "b": [1]})
    assert fastdist.cdist(first, table({"c": [3], "d": [5]}))[0, 0] == 5
    assert fastdist.cdist(first, table({"a": [3], "d": [5]}))[0, 0] == 5
    with pytest.raises(ValueError, match="'a' is at position 0 in XA and 1 in XB"):
        fastdist.cdist(first, table({"c": [3], "a": [5]}))


@pytest.mark.parametrize("values", [[1, None, 4], [1.0, None, 4.0], [2**60, None, 2**60 + 3]])
def test_nulls_are_missing(table, backend, values):
    X = table({"a": values, "flag": [True, None, True]})
    assert_same(fastdist.pdist(X, backend=backend), np.array([nan, 3, nan]))
    assert_same(fastdist.pdist(table({"a": values}), backend=backend), np.array([nan, 3, nan]))
    assert fastdist.column_scale(X, "range") == {"a": 3, "flag": 1}
    with pytest.raises(ValueError, match="row 1, column 'a'"):
        fastdist.pdist(X, nan_policy="raise")


@pytest.mark.parametrize(
    ("value", "kind"), [("12", "text"), (datetime.datetime(2020, 1, 1), "dates")]
)
def test_other_columns_are_refused_by_name(table, value, kind):
    with pytest.raises(TypeError, match=f"column 'note' of X .* {kind}"):
        fastdist.pdist(table({"a": [1, 2], "note": [value, value]}))


def test_column_types():
    single = pd.DataFrame(np.ones((2, 2), "f4"), columns=["a", "a"])
    assert fastdist.pdist(single).dtype == fastdist.pdist(single.astype("Float32")).dtype == "f4"
    assert (
        fastdist.pdist(pl.DataFrame({"a": np.ones(2, "f4"), "b": np.ones(2, "i1")})).dtype == "f8"
    )
    mixed = pd.DataFrame({"a": np.array([2**60, 2**60 + 3], "u8"), "b": [-1, 3]})
    assert fastdist.pdist(mixed)[0] == 5
    assert np.isnan(fastdist.pdist(pl.DataFrame({"a": [1, 2], "b": [None, None]}))[0])


@pytest.mark.parametrize("float_type", ["float64", "Float64", "double[pyarrow]"])
@pytest.mark.parametrize("other", ["Int64", "boolean", "Float32", "int8[pyarrow]", "Sparse[float]"])
def test_pandas_floats_beside_columns_with_gaps(float_type, other):
    X = pd.DataFrame({"a": pd.array([0.5, 3.5, 0.5], float_type), "b": pd.Series([0, 1, nan])})
    X = X.astype({"b": other})
    assert_same(fastdist.pdist(X, p=1), np.array([4, nan, nan]))


def test_series_as_vectors():
    u, v = pd.Series({"height": 170, "weight": 60}), pd.Series({"weight": 64, "height": 173})
    assert fastdist.euclidean(u, v) == 5
    assert fastdist.cityblock(pd.Series([1, 2], index=[0, 1]), pd.Series([1, 2], index=[1, 2])) == 0
    for series in (
        pd.Series([1, None], dtype="Int64"),
        pd.array([1, None]),
        pl.Series([1, None]),
        pa.array([1, None]),
    ):
        assert np.isnan(fastdist.euclidean(series, [0, 0]))


def test_the_missing_package_is_named():
    message = run_python("""
        import pandas
        sys.modules["narwhals"] = None
        try:
            fastdist.pdist(pandas.DataFrame([[1], [2]]))
        except ImportError as error:
            print(error)
    """)
    assert message.endswith("pip install narwhals")


def test_a_series_for_repeated_names():
    table = pd.DataFrame([[0.0, 0], [1, 100], [2, 200]], columns=["a", "a"])
    assert fastdist.pdist(table, p=1, scale=table.std()).tolist() == [2, 4, 2]
    with pytest.raises(ValueError, match="repeats a name"):
        fastdist.pdist(table, w=pd.Series([1, 2], ["b", "b"]))


def test_columns_of_objects():
    query = pd.DataFrame([{"a": None, "b": 1.0}])
    assert fastdist.cdist(query, [[0, 4]], p=1, nan_policy="omit")[0, 0] == 6
    assert fastdist.cdist(pd.DataFrame(columns=["a", "b"]), query).shape == (0, 1)
    with pytest.raises(TypeError, match=r"column 'a' of X .* text"):
        fastdist.pdist(pd.DataFrame({"a": [1, "2"]}))


def test_other_containers():
    columns = {"a": [0, 3], "b": [0, 4]}
    for table in pa.record_batch(columns), pl.DataFrame(columns).cast(pl.Int128):
        assert fastdist.pdist(table)[0] == 5
    with pytest.raises(TypeError, match="collect"):
        fastdist.pdist(pl.LazyFrame(columns))
    square = pd.DataFrame([[0, None], [None, 0]], dtype="Float64")
    assert np.isnan(fastdist.squareform(square)[0])


def test_a_missing_cell_is_named_by_its_own_table():
    with pytest.raises(ValueError, match="column 'c'"):
        fastdist.cdist(pd.DataFrame({"a": [1]}), pd.DataFrame({"c": [nan]}), nan_policy="raise")
