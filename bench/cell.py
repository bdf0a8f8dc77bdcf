"""One line of the scoreboard."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

US = "fastdist"
CEILING = "ceiling: "
ASIDE = "aside: "  # shown, but not a rival


@dataclass(frozen=True, eq=False)
class Cell:
    section: str
    label: str
    target: float | None  # as a multiple of the fastest rival's speed
    data: Callable[[], tuple]
    contenders: dict[str, Callable]  # each takes the data and gives the call to time, or None
    error: Callable[..., float]  # of a result, given the data after it
    bound: float  # on fastdist's error
    quick: bool = True
    turns: int = 3


@functools.lru_cache(1)
def data_of(cell):
    return cell.data()


def gaussian(rows, columns, dtype, seed=0):
    return (
        np.random.default_rng([seed, rows])
        .standard_normal((rows, columns), np.float32)
        .astype(dtype)
    )


def two_sets(m, n, d, dtype):
    return gaussian(m, d, dtype), gaussian(n, d, dtype, seed=1)


def bound_for(dtype, p=1):
    return (1e-5 if np.dtype(dtype) == np.float32 else 1e-13) / min(p, 1)
