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
from ._problem import Problem
from ._rows import HALVES
from ._threads import loaded_once


def backend_for(problem: Problem) -> ModuleType:
    if problem.backend == "numpy":
        return _numpy
    served = problem.work.itemsize <= 8 or problem.work is HALVES
    if problem.backend == "auto":
        return (served and cpu_kernels()) or _numpy
    if not served:
        raise ValueError(f"backend {problem.backend!r} has no long double kernels: use 'numpy'")
    kernels = _import_kernels()
    if isinstance(kernels, Exception):
        raise ImportError(f"backend 'numba' needs numba, which failed to import: {kernels}")
    if kernels is None:
        raise RuntimeError("backend 'numba' needs the JIT, but NUMBA_DISABLE_JIT is set")
    return kernels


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
    except (ImportError, OSError) as error:  # OSError: llvmlite's library would not load
        return error
    return None if numba.config.DISABLE_JIT else import_module("._cpu.backend", __package__)
