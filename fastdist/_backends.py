"""Which backend serves a problem.

A backend is a module with `matrix`, `condensed` and `paired`, each `(problem, out)`, which may
assume that `out` is not empty and that there are columns. It may add `stacks`, `nearest` and
`within`; where it does not, they are built on `matrix`.
"""

import functools
import warnings
from importlib import import_module
from types import ModuleType

from . import _numpy
from ._cuda.availability import find_gpu
from ._problem import Problem
from ._rows import HALVES
from ._threads import loaded_once


def backend_for(problem: Problem) -> ModuleType:
    name, on_gpu = problem.backend, problem.x.place == "cuda"
    if on_gpu and name not in ("auto", "cuda"):
        raise ValueError(f"backend {name!r} runs on the host, but {problem.x.label} is on a GPU")
    long_double = problem.work.itemsize > 8 and problem.work is not HALVES
    if name == "numpy" or (name == "auto" and not on_gpu and (long_double or not cpu_kernels())):
        return _numpy
    if long_double:
        raise ValueError(f"backend {name!r} has no long double kernels: use 'numpy'")
    if on_gpu or name == "cuda":
        return _import_cuda("resident" if on_gpu else "streamed")
    kernels = _import_kernels()
    if isinstance(kernels, Exception):
        raise ImportError(f"backend 'numba' needs numba, which failed to import: {kernels}")
    if kernels is None:
        raise RuntimeError("backend 'numba' needs the JIT, but NUMBA_DISABLE_JIT is set")
    if "sparse" in (problem.x.place, problem.y.place) and problem.work is not HALVES:
        return import_module("._sparse.backend", __package__)
    return kernels


@functools.cache
def _import_cuda(name: str) -> ModuleType:
    find_gpu()
    return import_module(f"._cuda.{name}", __package__)


@functools.cache
def cpu_kernels() -> ModuleType | None:
    """The Numba backend, if it can run."""
    kernels = _import_kernels()
    if isinstance(kernels, Exception):
        warnings.warn(
            f"numba failed to import ({kernels}), so fastdist uses its slow NumPy reference",
            RuntimeWarning,
            stacklevel=2,
        )
        return None
    return kernels


@loaded_once
def _import_kernels() -> ModuleType | Exception | None:
    try:
        import numba
    except Exception as error:  # such as a library that will not load, or Python shutting down
        return error
    return None if numba.config.DISABLE_JIT else import_module("._cpu.backend", __package__)
