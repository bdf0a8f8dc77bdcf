"""Cutting a matrix into tasks: short enough for Ctrl-C, and enough of them for every thread."""

from collections.abc import Callable

from .._threads import run_spans, span
from .job import Job, Reader
from .shapes import shape_for

# In nanoseconds. Waking a thread takes some 50 microseconds.
WORTH_A_THREAD = 150_000
NOT_WORTH_PLANNING = 2 * WORTH_A_THREAD
LONGEST_TASK = 4_000_000  # if every pair needs the slowest repair, some 70 times as long
TASKS_PER_THREAD = 8
# Task edges fall on multiples of this, which every panel width divides.
EDGE = 64
FEW_BYTES = 1 << 20  # the most of x that one task can carry over a whole panel of y
LONGEST_STRIP = 1 << 14  # rows, so that what a task holds for them stays in the cache


def _task_cost(total: float, threads: int) -> float:
    share = total / (threads * TASKS_PER_THREAD) if threads > 1 else total
    return min(max(share, WORTH_A_THREAD), LONGEST_TASK)


def even_step(length: int, most: float) -> int:
    """The size, at most about `most`, of nearly equal pieces of `length`."""
    most = max(1, int(most))
    if most < EDGE:
        return most
    return -(-length // (-(-length // most) * EDGE)) * EDGE


def task_length(count: int, cost: float, threads: int) -> int:
    """How many of `count` items, each of `cost` nanoseconds, make a task."""
    return even_step(count, _task_cost(count * cost, threads) / cost)


def run_strips(task: Callable[[slice], None], job: Job, cost: float, *readers: Reader) -> None:
    """Call `task` on strips of the job's y, whose rows cost `cost` nanoseconds each."""
    problem, most = job.problem, min(reader.most_rows for reader in readers)
    step = max(task_length(len(problem.y), cost, problem.threads), job.panel_width())
    run_spans(
        task, len(problem.y), min(step, most, LONGEST_STRIP), problem.threads, problem.progress
    )


class Grid:
    """Tall tasks where arithmetic dominates, because each packs its own rows of y; wide ones where
    writing the result does, so that each faults in pages of its own.
    """

    def __init__(self, job: Job, x: Reader, y: Reader, threads: int, in_row_order: bool) -> None:
        m, n, pair_cost = len(job.problem.x), len(job.problem.y), job.pair_cost()
        budget = _task_cost(job.cost(m, n), threads)
        arithmetic = 1 - job.finish_cost() / pair_cost
        rows = max(1024 * arithmetic**2, EDGE, budget / job.cost(1, n))
        rows = min(
            rows, x.most_rows, max(shape_for(job.variant).height, budget / pair_cost / EDGE / 2)
        )
        rows = min(rows, max(EDGE, (256 << 20) // (n * job.problem.dtype.itemsize)))
        self._height = min(m, even_step(m, rows))
        self._width = even_step(
            n, min(max(budget / job.cost(self._height, 1), job.panel_width()), y.most_rows)
        )
        self._shape, self._in_row_order = (m, n), in_row_order
        self._bands, self._strips = -(-m // self._height), -(-n // self._width)

    def __len__(self) -> int:
        return self._bands * self._strips

    def __getitem__(self, task: int) -> tuple[slice, slice]:
        if self._in_row_order:
            band, strip = divmod(task, self._strips)
        else:  # tasks that run together fault in different pages, and a triangle's tip comes last
            strip, band = divmod(len(self) - 1 - task, self._bands)
        return span(band, self._shape[0], self._height), span(strip, self._shape[1], self._width)
