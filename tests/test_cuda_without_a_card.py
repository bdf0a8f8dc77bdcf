"""The GPU path as far as it can be checked anywhere: simulated, compiled, and absent."""

import itertools
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import run_python

from fastdist._variant import CHEBYSHEV, GENERAL, Variant

needs_numba_cuda = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda")


@needs_numba_cuda
@pytest.mark.exhaustive
def test_under_the_simulator():
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("test_cuda.py")]
    command += ["--gpu", "-W", "ignore::RuntimeWarning"]
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def variants():
    """All of them. One for each formula is in the default run."""
    lanes = [("float32", False), ("float64", False), ("float64", True)]
    for formula, (lane, split) in itertools.product(range(GENERAL + 1), lanes):
        for flags in itertools.product([False, True], repeat=3):
            variant = Variant(formula, lane, lane, *flags, split)
            usual = (lane, split) == lanes[formula % 3] and flags == (formula % 2 == 0,) * 3
            if not (variant.weighted and formula == CHEBYSHEV):
                marks = [] if usual else [pytest.mark.exhaustive]
                yield pytest.param(variant, marks=marks, id="-".join(map(str, variant)))


@pytest.fixture
def compiled_to_ptx(monkeypatch):
    """Building a kernel for its signature gives its PTX, and does not load it."""
    from numba import cuda
    from numba.cuda import dispatcher

    real_jit, card = cuda.jit, SimpleNamespace(compute_capability=(8, 0))

    def jit(target=None, **options):
        if not hasattr(target, "return_type"):
            return real_jit(target, **options)
        return lambda kernel: cuda.compile_ptx(kernel, target, cc=(8, 0), **options)[0]

    monkeypatch.setattr(cuda, "jit", jit)
    for module in cuda, dispatcher:
        monkeypatch.setattr(module, "get_current_device", lambda: card)


@needs_numba_cuda
@pytest.mark.usefixtures("compiled_to_ptx")
@pytest.mark.parametrize("variant", list(variants()))
def test_every_variant_compiles(variant):
    from fastdist._cuda import kernels

    build = kernels.build_for(variant, 3, 1000 if variant.scaled else 3)
    matrix, paired = kernels.matrix.__wrapped__, kernels.paired.__wrapped__  # past the cache
    for ptx in matrix(build, kernels.shape_for(variant)), paired(build):
        assert ".entry" in ptx
        # One bare literal would be enough to drag a step into float64.
        assert variant.lane == "float64" or ".f64" not in ptx


@needs_numba_cuda
@pytest.mark.usefixtures("compiled_to_ptx")
def test_the_copies_compile():
    from numba import cuda, types

    from fastdist._cuda import copies

    assert ".entry" in copies.reflect.__wrapped__("float32")
    for source, split in ("float32", False), ("uint8", False), ("int64", True), ("uint64", True):
        arrays = getattr(types, source)[:, :], types.int64[::1], types.float64[:, ::1]
        assert ".entry" in cuda.jit(types.void(*arrays))(copies.clean(split).py_func)


ASK_FOR_CUDA = """
try:
    fastdist.pdist(np.eye(2), backend="cuda")
except (ImportError, RuntimeError) as error:
    print(fastdist.pdist(np.eye(2), p=1)[0], error)
"""


def test_a_missing_extra_is_named():
    message = run_python("sys.modules['numba_cuda'] = None" + ASK_FOR_CUDA)
    assert message.startswith("2.0 backend 'cuda' needs numba-cuda")


@needs_numba_cuda
def test_a_missing_driver_or_card_is_named():
    message = run_python(ASK_FOR_CUDA, CUDA_VISIBLE_DEVICES="")
    assert message.startswith(
        ("2.0 backend 'cuda' needs a GPU", "2.0 backend 'cuda' needs a working NVIDIA driver")
    )
