"""How one call is timed: the same for every contender."""

import time
import timeit

SECONDS_PER_CALL = 0.3
# BLAS and OpenMP threads keep spinning for a while after a call, and would slow the next rival.
PAUSE = 0.15


def measure(benchmark, call):
    """Time `call` and return its result. The report takes the fastest round."""
    time.sleep(PAUSE)
    once = timeit.timeit(call, number=1)  # compiles and warms up
    if once < 3:
        once = (
            timeit.timeit(call, number=1)
            if once > 0.3
            else min(timeit.repeat(call, number=1, repeat=2))
        )
    iterations = max(1, int(1e-3 / once))
    rounds = min(max(int(SECONDS_PER_CALL / once / iterations), 1 if once > 0.5 else 3), 100)
    return benchmark.pedantic(call, rounds=rounds, iterations=iterations)
