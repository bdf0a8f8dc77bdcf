"""How one call is timed: the same for every contender."""

import time
import timeit

SECONDS_PER_TURN = 0.12
# BLAS and OpenMP threads keep spinning for a while after a call, and would slow the next rival.
PAUSE = 0.15


def measure(benchmark, call):
    """Time `call` and return its result. The report takes the fastest round."""
    time.sleep(PAUSE)
    once = timeit.timeit(call, number=1)  # compiles and warms up
    if once < 1e-3:
        once = min(timeit.repeat(call, number=1, repeat=3))
    iterations = max(1, int(1e-3 / once))
    rounds = min(max(int(SECONDS_PER_TURN / once / iterations), 1), 100)
    return benchmark.pedantic(call, rounds=rounds, iterations=iterations)
