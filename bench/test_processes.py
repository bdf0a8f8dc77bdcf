"""What only a whole process shows: start-up time, and the memory that huge results take."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

import fastdist

from .cell import gaussian

FIRST_CALL = "import numpy, fastdist; fastdist.cdist(numpy.ones((10, 3)))"
TRIVIAL = "import numba\n@numba.njit(cache=True)\ndef one(): return 1\none()\n"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(request, tmp_path, monkeypatch):
    if request.config.getoption("gpu"):
        pytest.skip("not about the GPU")
    monkeypatch.chdir(tmp_path)
    yield
    for path in tmp_path.glob("*.npy"):
        path.unlink()


@pytest.fixture
def large(request):
    if request.config.getoption("quick") or sys.platform != "linux":
        pytest.skip("writes 9 GB, and reads Linux's account of private memory")


def python(*arguments, cache):
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
    )


def test_warm_start(benchmark, tmp_path):
    (tmp_path / "trivial.py").write_text(TRIVIAL)
    baseline = []

    def trivial():
        start = time.perf_counter()
        python("trivial.py", cache="warm")
        baseline.append(time.perf_counter() - start)

    benchmark.pedantic(lambda: python("-c", FIRST_CALL, cache="warm"), setup=trivial, rounds=8)
    benchmark.extra_info["what"] = "Import and first call, warm cache"
    benchmark.extra_info["found"] = (
        f"one trivial cached Numba function: {min(baseline) * 1e3:.0f} ms"
    )


def test_cold_start(benchmark):
    benchmark.extra_info["what"] = "Import and first call, no cache"
    benchmark.pedantic(lambda: python("-c", FIRST_CALL, cache=f"cold{time.time_ns()}"), rounds=3)


def command(benchmark, what, X, *arguments):
    """Run the command on X, watching the memory that no file backs."""
    np.save("X.npy", X)
    peak = 0

    def run():
        nonlocal peak
        process = psutil.Popen(
            [sys.executable, "-m", "fastdist", "X.npy", "-o", "D.npy", *arguments]
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                memory = process.memory_info()
                peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.01)
        assert process.returncode == 0

    benchmark.pedantic(run, rounds=1)
    benchmark.extra_info |= {"what": what, "found": f"{peak / 1e6:.0f} MB of private memory"}
    assert peak < 500e6
    return np.load("D.npy", mmap_mode="r")


@pytest.mark.usefixtures("large")
def test_an_8_gb_matrix(benchmark):
    X = gaussian(31_700, 64, "float64")
    assert fastdist.verify(
        command(benchmark, "The command: an 8 GB matrix of 31,700 x 64", X), X, sample=5000
    )


@pytest.mark.usefixtures("large")
def test_neighbours_of_200_000_rows(benchmark):
    X = gaussian(200_000, 64, "float32")
    found = command(benchmark, "The command: 10 nearest of 200,000 x 64", X, "-k", "10")
    assert (
        found["indices"][-1] == np.argsort(fastdist.cdist(X[-1:], X)[0], kind="stable")[1:11]
    ).all()


@pytest.mark.usefixtures("large")
def test_a_condensed_result_beyond_32_bits(benchmark):
    X = gaussian(65_537, 8, "float32")
    out = np.lib.format.open_memmap("D.npy", "w+", "float32", (65_537 * 32_768,))
    benchmark.pedantic(lambda: fastdist.pdist(X, out=out), rounds=1)
    assert out[-1] == fastdist.euclidean(X[-2], X[-1])
    assert fastdist.verify(out, X, sample=5000)
    benchmark.extra_info |= {
        "what": f"pdist into a file: {len(out):,} entries",
        "found": "a right last entry",
    }
