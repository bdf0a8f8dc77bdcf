"""The arguments of every public function, checked once and gathered for a backend."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from ._inputs import as_rows, match_columns
from ._metric import Metric, MetricName, parse_metric, parse_scale, parse_weights, settle_scale
from ._rows import FLOAT32, FLOAT64, HALVES, Index, Rows, working_dtype
from ._scale import Scale
from ._system import available_cpus
from ._variant import FLOAT32_SCALES, FLOAT32_WEIGHTS

NAN_POLICIES = "propagate", "omit", "raise"
BACKENDS = "auto", "numba", "numpy", "cuda"


class Options(TypedDict, total=False):
    """The keywords that all functions on sets of rows share. `cdist` describes them."""

    p: float | None
    w: Any
    scale: Any
    V: Any
    nan_policy: Literal["propagate", "omit", "raise"]
    dtype: DTypeLike | None
    workers: int | None
    progress: bool
    backend: Literal["auto", "numba", "numpy", "cuda"]


@dataclass(slots=True, eq=False)
class Problem:
    x: Rows
    y: Rows  # `x` itself when there is one set
    metric: Metric
    work: np.dtype  # what the rows are read as
    dtype: np.dtype  # of the result
    workers: int | None = None
    progress: bool = False
    backend: str = "auto"

    @property
    def one_set(self) -> bool:
        return self.y is self.x

    @property
    def threads(self) -> int:
        return self.workers or available_cpus()

    def part(self, rows: Index, columns: Index | None = None) -> Self:
        """Some rows of x against some of y, as two sets."""
        y = self.y if columns is None else self.y.take(columns)
        return replace(self, x=self.x.take(rows), y=y, progress=False)

    def swapped(self) -> Self:
        return replace(self, x=self.y, y=self.x)

    def wrap(self, result: Any) -> Any:
        wrap = self.x.wrap or self.y.wrap
        return result if wrap is None else wrap(result)


def as_sets(X: Any, Y: Any, labels: tuple[str, str], stacks: bool = False) -> list[Rows]:
    x = as_rows(X, labels[0], stacks)
    return [x] if Y is None else [x, match_columns(x, as_rows(Y, labels[1], stacks))]


def prepare(
    sets: list[Rows],
    metric: MetricName,
    pooled_variance: bool = False,
    /,
    *,
    p: Any = None,
    w: Any = None,
    scale: Any = None,
    V: Any = None,
    nan_policy: str = "propagate",
    dtype: DTypeLike | None = None,
    workers: int | None = None,
    progress: bool = False,
    backend: str = "auto",
    **unknown: Any,
) -> Problem:
    if unknown:
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"unexpected keyword {next(iter(unknown))!r}: the options are {known}")
    name, p = parse_metric(metric, p)
    check_choice(nan_policy, "nan_policy", NAN_POLICIES)
    check_choice(backend, "backend", BACKENDS)
    workers = None if workers is None or workers == -1 else whole_number(workers, "workers")
    work, dtype = _dtypes(working_dtype(sets), dtype)

    weights = None if w is None else parse_weights(w, sets)
    scale = parse_scale(name, scale, V, sets, pooled_variance)
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        sets, weights = [rows.select(kept) for rows in sets], weights[kept]
        if isinstance(scale, np.ndarray | Scale):
            scale = scale.take(kept)
    if nan_policy == "omit" and weights is not None and not sum(weights.tolist()) < 1.79e308:
        raise ValueError("with nan_policy='omit' the sum of w must be finite: scale it down")
    if nan_policy == "raise":
        _refuse_missing(sets)
    if scale is not None:
        scale = settle_scale(scale, name, sets, workers)

    parsed = Metric(p, name == "sqeuclidean", nan_policy == "omit", weights, scale)
    if work is FLOAT32 and (w is not None or scale is not None) and not _fits_float32(parsed):
        work = FLOAT64
    return Problem(sets[0], sets[-1], parsed, work, dtype, workers, bool(progress), backend)


def check_choice(value: Any, label: str, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{label} must be one of {choices}, got {value!r}")


def whole_number(value: Any, label: str) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{label} must be an integer, got {value!r}")
    if int(value) < 1:
        raise ValueError(f"{label} must be at least 1, got {value}")
    return int(value)


def _dtypes(work: np.dtype, requested: DTypeLike | None) -> tuple[np.dtype, np.dtype]:
    natural = FLOAT64 if work is HALVES else work
    if requested is None:
        return work, natural
    dtype = np.dtype(requested)
    if dtype not in (FLOAT32, FLOAT64, natural):
        raise ValueError(f"the result's dtype must be float32 or float64, got {dtype}")
    return FLOAT64 if work is FLOAT32 and dtype == FLOAT64 else work, dtype


def _fits_float32(metric: Metric) -> bool:
    scale = None if metric.scale is None else metric.scale.values()
    return all(
        values is None or bool(((low < values) & (values < high)).all())
        for values, (low, high) in ((metric.weights, FLOAT32_WEIGHTS), (scale, FLOAT32_SCALES))
    )


def _refuse_missing(sets: list[Rows]) -> None:
    for rows in sets:
        if cell := rows.first_missing():
            raise ValueError(
                f"{rows.label} has a missing value (NaN) in row {cell[0]}, column "
                f"{rows.name_of(cell[1])}, and nan_policy is 'raise' ('omit' skips such cells)"
            )
