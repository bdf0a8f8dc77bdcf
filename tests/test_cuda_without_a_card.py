"""The GPU path as far as it can be checked anywhere: simulated, compiled, and absent."""

import itertools
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from support import run_python

from fastdist._variant import CHEBYSHEV, GENERAL, Variant

needs_numba_cuda = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda")


@needs_numba_cuda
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


def ptx_of(kernel, *signature):
    from numba import cuda

    # Device functions ask the card for its compute capability, even here.
    card = SimpleNamespace(compute_capability=(8, 0))
    with patch("numba.cuda.dispatcher.get_current_device", lambda: card):
        return cuda.compile_ptx(kernel.py_func, signature, device=False, cc=(8, 0))[0]


@needs_numba_cuda
@pytest.mark.parametrize("variant", list(variants()))
def test_every_variant_compiles(variant):
    from numba import types

    from fastdist._cuda import kernels

    real = getattr(types, variant.lane)
    common = *[real[:, ::1]] * 3, types.UniTuple(real, 5), types.int32, real[::1]
    for ptx in (
        ptx_of(kernels.matrix(variant), *common, types.int64),
        ptx_of(kernels.paired(variant), *common),
    ):
        assert ".entry" in ptx
        # One bare literal would be enough to drag a step into float64.
        assert variant.lane == "float64" or ".f64" not in ptx


@needs_numba_cuda
@pytest.mark.parametrize(
    ("source", "split"), [("float32", False), ("uint8", False), ("int64", True), ("uint64", True)]
)
def test_the_converter_compiles(source, split):
    from numba import types

    from fastdist._cuda import kernels

    signature = getattr(types, source)[:, :], types.int64[::1], types.float64[:, ::1]
    assert ".entry" in ptx_of(kernels.clean(split), *signature)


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
