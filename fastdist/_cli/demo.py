"""What the command does without arguments."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import cdist, verify

ROWS, COLUMNS, CLUSTERS = 4096, 128, 20
REFERENCE_ROWS = 512


def run_demo(metric: str, options: dict[str, Any]) -> int:
    random = np.random.default_rng(0)
    centres = random.uniform(-10, 10, (CLUSTERS, COLUMNS))
    points = centres[random.integers(CLUSTERS, size=ROWS)] + random.normal(size=(ROWS, COLUMNS))
    X = points.astype(np.float32)

    print(f"{ROWS} x {ROWS} distances between sample points with {COLUMNS} float32 columns")
    first, D = _timed(lambda: cdist(X, None, metric, **options))
    seconds = min(_timed(lambda: cdist(X, None, metric, **options))[0] for _ in range(3))
    print(f"time:      {seconds * 1e3:.1f} ms (best of 3, after {first:.1f} s to load or compile)")
    report = verify(D, X, None, metric, **options)
    print(f"verified:  {report}")
    in_numpy: dict[str, Any] = options | {"backend": "numpy"}
    part = X[:REFERENCE_ROWS]
    slow, _ = _timed(lambda: cdist(part, None, metric, **in_numpy))
    speed_up = slow / len(part) ** 2 / (seconds / ROWS**2)
    print(f"speed-up:  {speed_up:.0f}x the NumPy reference per pair (timed on {len(part)} rows)")
    return 0 if report else 1


def _timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result
