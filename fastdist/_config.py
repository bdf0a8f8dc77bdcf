"""What fastdist runs on."""

import platform
import sys

from ._backends import cpu_kernels
from ._cuda.availability import find_gpu
from ._system import available_cpus

__version__ = "0.1.0"


def configuration() -> dict[str, str]:
    kernels = cpu_kernels()
    facts = {"fastdist": __version__, "python": platform.python_version()}
    for package in "numpy", "numba", "llvmlite":
        facts[package] = getattr(sys.modules.get(package), "__version__", "not available")
    facts["platform"] = platform.platform()
    facts |= kernels.describe() if kernels else {"backend": "numpy (the reference)"}
    facts["threads"] = str(available_cpus())
    try:
        facts["GPU"] = find_gpu()
    except (ImportError, RuntimeError) as error:
        facts["GPU"] = f"none: {error}"
    return facts


def show_config() -> None:
    """Print the versions, instruction set, threads, cache folder and GPU in use."""
    for name, value in configuration().items():
        print(f"{name + ':':<17}{value}")
