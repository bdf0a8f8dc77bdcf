"""The compile cache hits, and whatever happens to it costs only a compilation."""

import shutil
from pathlib import Path

import pytest
from support import output_of, run_python, start_python

import fastdist

CALL = """
from numba.core import event
with event.install_recorder("numba:compile") as compilations:
    D = fastdist.pdist(np.array([[0.0, 0], [3, 4]]), p=1)
print(D[0], "compiled" if compilations.buffer else "cached")
"""


@pytest.fixture(scope="module")
def warm_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert run_python(CALL, NUMBA_CACHE_DIR=folder) == "7.0 compiled"
    return folder


def test_only_one_kernel_is_compiled_and_a_new_process_loads_it(warm_cache):
    assert len(list(warm_cache.rglob("*.nbc"))) == 1
    assert run_python(CALL, NUMBA_CACHE_DIR=warm_cache) == "7.0 cached"


def test_a_sweep_over_p_compiles_one_kernel_for_each_formula(tmp_path):
    code = "for p in [3, 4, 7, 8, 1.1, 2.2, 33]: fastdist.pdist(np.eye(3), p=p)"
    run_python(code, NUMBA_CACHE_DIR=tmp_path)
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def flip_some_bytes(data):
    third = len(data) // 3
    return (
        data[:third] + bytes(byte ^ 0xFF for byte in data[third : third + 64]) + data[third + 64 :]
    )


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [("*.nbi", lambda data: data[:40]), ("*.nbc", lambda data: b""), ("*.nbc", flip_some_bytes)],
)
def test_a_damaged_cache_mends_itself(warm_cache, tmp_path, pattern, damage):
    shutil.copytree(warm_cache, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob(pattern):
        path.write_bytes(damage(path.read_bytes()))
    assert run_python(CALL, NUMBA_CACHE_DIR=tmp_path) == "7.0 compiled"
    assert run_python(CALL, NUMBA_CACHE_DIR=tmp_path) == "7.0 cached"


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """A copy of the package, which subprocesses import in place of the real one."""
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(fastdist.__file__).parent, tmp_path / "fastdist", ignore=ignore)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "fastdist"


def test_an_edit_to_any_file_is_noticed(copy):
    assert run_python(CALL, NUMBA_CACHE_DIR="cache") == "7.0 compiled"
    formulas = copy / "_formulas.py"
    formulas.write_text(formulas.read_text().replace("c.one, abs(t)", "c.one, t * t"))
    assert run_python(CALL, NUMBA_CACHE_DIR="cache") == "25.0 compiled"


def test_no_folder_is_writable(copy):
    # A file in the way stops even root.
    blocked = copy / "_cpu" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], blocked)
    assert run_python(CALL + "fastdist.show_config()", **homes).startswith("7.0 compiled")


def test_several_processes_write_at_once(tmp_path):
    code = """
        for p, dtype in [(1, "f4"), (1, "f8"), (np.inf, "f8")][:: int(sys.argv[1])]:
            assert fastdist.pdist(np.array([[0, 0], [3, 4]], dtype), p=p)[0] == (7 if p == 1 else 4)
        print("right")
    """
    processes = [start_python(code, order, NUMBA_CACHE_DIR=tmp_path) for order in (1, -1, 1)]
    assert [output_of(process) for process in processes] == ["right"] * 3
    assert run_python(code, 1, NUMBA_CACHE_DIR=tmp_path) == "right"
