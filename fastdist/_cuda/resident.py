"""The backend for PyTorch and CuPy arrays: all on their device, and on the caller's stream.

Temporaries come from the caller's library too, whose allocator orders their reuse by that stream.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import cuda

from .._device_rows import outline
from .._problem import Problem
from .._rows import FLOAT32
from .._threads import spans_with_progress
from .._variant import CONDENSED, FULL, UPPER
from . import copies, kernels, selection
from .launch import Launcher, configuration

# What a search takes for a band of the matrix, and for selecting from it.
SEARCH_BYTES = 1 << 30
# With fewer columns, computing both triangles beats copying one.
MIRROR_FROM = 32


def view(array: Any) -> Any:
    return cuda.as_cuda_array(array, sync=False)


class Session:
    def __init__(self, problem: Problem, library: Any) -> None:
        self.library, handle = library, library.stream()
        self.stream = cuda.external_stream(handle) if handle else 0
        self.launch = Launcher(problem, library.upload, library.address)
        self.x = self._clean(problem.x)
        self.y = self.x if problem.one_set else self._clean(problem.y)

    def _clean(self, rows: Any) -> Any:
        library, variant, data = self.library, self.launch.variant, rows.data
        lane = np.dtype(variant.lane)
        if rows.dtype.char in "e?":  # Numba has no arithmetic on these
            data = library.astype(data, FLOAT32 if rows.dtype.kind == "f" else np.dtype(np.uint8))
        form = outline(library, data)
        if form.dtype == lane and form.flags.c_contiguous and rows.columns is None:
            return data
        columns = library.upload(np.arange(rows.width) if rows.columns is None else rows.columns)
        out = library.empty((len(rows), rows.width * (1 + variant.split)), lane)
        launch = configuration(-(-len(rows) * rows.width // kernels.THREADS), self.stream)
        copies.clean(variant.split)[launch](view(data), view(columns), view(out))
        return out

    def matrix(self, x: Any, out: Any, layout: int) -> None:
        self.launch.matrix(x, self.y, out, layout, self.stream)


@contextmanager
def _session(problem: Problem) -> Iterator[Session]:
    library = problem.x.library  # type: ignore[attr-defined]
    with library.current(), cuda.gpus[library.ordinal]:
        yield Session(problem, library)


def matrix(problem: Problem, out: Any) -> None:
    with _session(problem) as session:
        mirrored = problem.one_set and problem.x.width >= MIRROR_FROM
        session.matrix(session.x, out, UPPER if mirrored else FULL)


def condensed(problem: Problem, out: Any) -> None:
    with _session(problem) as session:
        session.matrix(session.x, out, CONDENSED)


def paired(problem: Problem, out: Any) -> None:
    with _session(problem) as session:
        session.launch.paired(session.x, session.y, out, session.stream)


def nearest(problem: Problem, k: int, keep: Callable[[slice, Any, Any], None]) -> None:
    n = len(problem.y)
    with _session(problem) as session:
        height = SEARCH_BYTES // (n * problem.dtype.itemsize + selection.bytes_per_row(n, k))
        for rows in spans_with_progress(len(problem.x), height, problem.progress):
            block = session.library.empty((rows.stop - rows.start, n), problem.dtype)
            session.matrix(session.x[rows], block, FULL)
            keep(rows, *selection.first_k(session.library, block, k))
            del block  # so that the next takes its memory
