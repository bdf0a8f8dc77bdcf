"""Short tasks on a thread pool that survives fork, Ctrl-C and interpreter exit.

Numba's own threading layers are not used: one kills forked children, and another aborts the
process when two Python threads call at once.
"""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from types import GeneratorType
from typing import Any, TypeVar

T = TypeVar("T")


def _reset_pool() -> None:
    global _pool
    with suppress(RuntimeError):  # the main thread has ended, and no pool can start any more
        from concurrent.futures import ThreadPoolExecutor

        _pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="fastdist")


_pool: Any = None
_reset_pool()

# Held while Numba is imported or compiles: a child forked then would inherit locks that no thread
# is left to release.
_loading = threading.RLock()
_locks_for_fork: list[Any] = [_loading]


def hold_across_fork(lock: Any) -> None:
    _locks_for_fork.append(lock)


def _before_fork() -> None:
    for lock in _locks_for_fork:
        lock.acquire()


def _after_fork() -> None:
    for lock in reversed(_locks_for_fork):
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
    os.register_at_fork(after_in_child=_reset_pool)


def loaded_once(load: Callable[..., T]) -> Callable[..., T]:
    """Cache a slow import or compilation, and do it on a thread of its own.

    Ctrl-C then interrupts the wait at once, and cannot leave Numba half imported.
    """
    cached = functools.cache(load)

    @functools.cache
    @functools.wraps(load)
    def wait_for(*key: Any) -> T:
        outcome: Future[T] = Future()

        def work() -> None:
            try:
                with _loading:
                    outcome.set_result(cached(*key))
            except BaseException as error:
                outcome.set_exception(error)

        try:
            threading.Thread(target=work, name="fastdist-load").start()
        except RuntimeError:  # the interpreter is exiting
            work()
        while not outcome.done():
            with suppress(TimeoutError):  # Windows cannot interrupt an endless wait
                outcome.exception(timeout=0.1)
        return outcome.result()

    return wait_for


def run_tasks(task: Callable[[int], object], count: int, threads: int, progress: bool) -> None:
    """Call `task(i)` for each i below `count`. Nothing is still running when this returns.

    Ctrl-C waits for the tasks under way, so a long one is a generator that yields now and then.
    """
    tickets, interrupted = itertools.count(), False

    def work() -> None:
        nonlocal interrupted
        try:
            while not interrupted and (i := next(tickets)) < count:
                steps = task(i)
                for _ in steps if isinstance(steps, GeneratorType) else ():
                    if interrupted:
                        return
                advance()
        except BaseException:
            interrupted = True
            raise

    with progress_bar(count, progress) as advance:
        helpers = []
        try:
            with suppress(RuntimeError):  # no more threads, as at exit: the caller does it all
                for _ in range(min(threads, count) - 1 if _pool else 0):
                    helpers.append(_pool.submit(work))
            work()
            while helpers:
                if not helpers[-1].cancel():
                    helpers[-1].result()
                helpers.pop()
        finally:
            interrupted = True
            for helper in helpers:
                if not helper.cancel():
                    helper.exception()


def map_tasks(task: Callable[[Any], Any], items: Sequence[Any], threads: int) -> list[Any]:
    """What each task returns, whether it is a generator or not."""
    results: list[Any] = [None] * len(items)

    def one(i: int) -> Generator[None, None, None]:
        outcome = task(items[i])
        results[i] = (yield from outcome) if isinstance(outcome, GeneratorType) else outcome

    run_tasks(one, len(items), threads, False)
    return results


def progress_bar(total: int, shown: bool) -> AbstractContextManager[Callable[..., None]]:
    """A bar on stderr, and a function that any thread may call to move it by some steps."""
    return _shown_bar(total) if shown else nullcontext(lambda steps=1: None)


@contextmanager
def _shown_bar(total: int) -> Iterator[Callable[..., None]]:
    from tqdm import tqdm

    lock = threading.Lock()
    with tqdm(total=total, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:

        def advance(steps: int = 1) -> None:
            with lock:
                bar.update(min(steps, total - bar.n))

        yield advance


def spans(length: int, step: int) -> Iterator[slice]:
    return (span(i, length, step) for i in range(-(-length // step)))


def even_spans(length: int, count: int, lead: int = 0) -> list[slice]:
    """`count` spans of about one size, but for the first, which is longer by `lead`."""
    stops = [lead + (length - lead) * i // count for i in range(1, count + 1)]
    return list(map(slice, [0, *stops], stops))


def spans_with_progress(length: int, step: int, shown: bool) -> Iterator[slice]:
    step = max(step, 1)
    with progress_bar(-(-length // step), shown) as advance:
        for part in spans(length, step):
            yield part
            advance()


def span(i: int, length: int, step: int) -> slice:
    return slice(i * step, min(length, (i + 1) * step))


def run_spans(
    task: Callable[[slice], object], length: int, step: int, threads: int, progress: bool = False
) -> None:
    """Call `task` on each of `spans(length, step)`."""
    step = max(step, 1)
    run_tasks(lambda i: task(span(i, length, step)), -(-length // step), threads, progress)
