"""Inside someone else's process: each case in a real one."""

import gc
import signal
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import assert_same, output_of, points, posix_only, run_python, start_python

import fastdist
from fastdist import _system

WORK = """
X = np.random.default_rng(0).normal(size=(600, 40))
def work(_=None):
    return float(fastdist.cdist(X, workers=2).sum())
"""


def test_import_is_light():
    heavy = ["numba", "llvmlite", "scipy", "sklearn", "tqdm", "narwhals", "pandas", "dask", "torch"]
    assert run_python(f"print([name for name in {heavy} if name in sys.modules])") == "[]"


def test_no_global_state_is_set():
    assert (
        run_python("""
        import signal
        def state():
            return dict(os.environ), np.geterr(), signal.getsignal(2), np.float32(1e-40) * 1 > 0
        before = state()
        fastdist.knn(np.random.default_rng(0).normal(size=(3000, 20)), k=2)
        from numba.np.ufunc import parallel
        print(state() == before and not parallel._is_initialized)
    """)
        == "True"
    )


def test_inputs_are_not_kept():
    X = points(600, 40)
    alive = weakref.ref(X)
    gc.disable()
    try:
        fastdist.cdist(X)
        fastdist.knn(X, k=3)
        del X
        deadline = time.monotonic() + 5  # a helper thread may still be on its way out
        while alive() is not None and time.monotonic() < deadline:
            time.sleep(0.01)
        assert alive() is None
    finally:
        gc.enable()


def test_many_python_threads():
    X, exponents = points(500, 30), [1, 2, 3, 1.7] * 6
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda p: fastdist.pdist(X, p=p), exponents))
    for p, result in zip(exponents, results, strict=True):
        assert_same(result, fastdist.pdist(X, p=p, workers=1))


@pytest.mark.parametrize("method", [pytest.param("fork", marks=posix_only), "spawn", "joblib"])
def test_worker_processes(method):
    code = """
import functools, multiprocessing, joblib
call, expected = functools.partial(fastdist.cdist, workers=2), work()
if sys.argv[1] == "joblib":
    results = joblib.Parallel(2)(joblib.delayed(call)(X) for _ in range(2))
else:
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        results = pool.map(call, [X, X])
print({float(D.sum()) for D in results} == {expected})
"""
    assert run_python(WORK + code, method) == "True"


@posix_only
@pytest.mark.parametrize("delay", [0.05, 0.6])
def test_fork_while_another_thread_compiles(delay, tmp_path):
    code = f"""
import signal, threading
threading.Thread(target=work).start()
time.sleep({delay})
if os.fork() == 0:
    signal.alarm(100)
    os._exit(int(fastdist.cdist(X, p=1, workers=2)[0, 1] <= 0))
print(os.wait()[1])
"""
    assert run_python(WORK + code, NUMBA_CACHE_DIR=tmp_path) == "0"


@pytest.mark.parametrize("warm", [True, False])
def test_at_interpreter_exit(warm):
    code = f"import atexit\nif {warm}: work()\natexit.register(lambda: print(work() > 0))"
    assert run_python(WORK + code) == "True"


@posix_only
@pytest.mark.parametrize("call", ["cdist(X[:3000], X, p=1.7)", "knn(X, k=5, p=1.7)", None])
def test_ctrl_c(call, tmp_path):
    """The calls would take minutes. None interrupts the first import and compilation."""
    process = start_python(
        f"""
        X = np.random.default_rng(0).normal(size=(6000, 3000))
        if {call is not None}:
            fastdist.pdist(X[:9], p=1.7), fastdist.knn(X[:9], k=1, p=1.7)
        try:
            print("ready", flush=True)
            fastdist.{call or "pdist(X, p=1.7)"}
        except KeyboardInterrupt:
            print("interrupted", fastdist.pdist([[0.0], [3.0]], p=1)[0])
        """,
        **({} if call else {"NUMBA_CACHE_DIR": tmp_path}),
    )
    assert process.stdout.readline() == "ready\n"
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert output_of(process) == "interrupted 3.0"


def test_import_after_the_main_thread_has_ended():
    code = """
        import threading
        for name in [name for name in sys.modules if name.startswith(("fastdist", "concurrent"))]:
            del sys.modules[name]
        def late():
            threading.main_thread().join()
            import fastdist
            print(fastdist.cdist(np.ones((600, 40)), np.zeros((600, 40)), p=1).min())
        threading.Thread(target=late).start()
    """
    assert run_python(code) == "40.0"


EVERYTHING = """
import warnings
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    X = np.array([[0.0, 0], [3, 4]])
    print(fastdist.squareform(fastdist.pdist(X))[0, 1], fastdist.euclidean(*X), end=" ")
    print(fastdist.knn(X, k=1).distances[0, 0], [w.category.__name__ for w in caught])
try:
    fastdist.pdist(X, backend="numba")
except (ImportError, RuntimeError) as error:
    print(error)
"""


@pytest.mark.parametrize("error", ["ImportError", "RuntimeError"])
def test_without_numba(error, tmp_path):
    (tmp_path / "numba.py").write_text(f"raise {error}('broken')")
    code = "sys.path.insert(0, sys.argv[1])" + EVERYTHING
    values, message = run_python(code, tmp_path).splitlines()
    assert values == "5.0 5.0 5.0 ['RuntimeWarning']"
    assert "needs numba" in message


def test_with_the_jit_disabled():
    values, message = run_python(EVERYTHING, NUMBA_DISABLE_JIT=1).splitlines()
    assert values == "5.0 5.0 5.0 []"
    assert "NUMBA_DISABLE_JIT" in message


@pytest.mark.parametrize("name", ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"])
def test_thread_limits_from_the_environment(monkeypatch, name):
    monkeypatch.setenv(name, "1")
    assert _system.available_cpus() == 1


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/app",
            "pod/app/memory.max": "max",
            "pod/memory.max": "1000",
            "pod/memory.current": "700",
            "pod/memory.stat": "anon 500\ninactive_file 200",
            "pod/cpu.max": "50000 100000",
        },
        {
            "proc/self/cgroup": "4:memory:/elsewhere\n3:cpu,cpuacct:/elsewhere",
            "memory/memory.limit_in_bytes": "1000",
            "memory/memory.usage_in_bytes": "500",
            "cpu,cpuacct/cpu.cfs_quota_us": "100000",
            "cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_container_limits(monkeypatch, tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(_system, "PROC", tmp_path / "proc")
    monkeypatch.setattr(_system, "CGROUP", tmp_path)
    monkeypatch.setattr(_system, "_cpu_quotas", _system._cpu_quotas.__wrapped__)
    assert (_system.available_memory(), _system.available_cpus()) == (500, 1)
