"""`cdist`, `pdist` and `paired` in plain NumPy: slow, in bounded memory, and free of Numba.

They verify the kernels, and stand in where those cannot run. The formula itself is `distances`.
"""

from functools import partial

from . import _matrix
from ._numpy import distances

__all__ = ["cdist", "distances", "paired", "pdist"]

cdist = partial(_matrix.cdist, backend="numpy")
pdist = partial(_matrix.pdist, backend="numpy")
paired = partial(_matrix.paired, backend="numpy")
