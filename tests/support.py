"""What the tests share: an exact oracle, comparisons, and real subprocesses."""

import os
import subprocess
import sys
import textwrap

import mpmath
import numpy as np
import pytest

inf, nan = np.inf, np.nan
FLOATS = ["float32", "float64"]
# One p for each formula.
EXPONENTS = [1, 2, inf, 3, 2.5, 1.7]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or mprotect")


def points(rows, columns, dtype="float64", seed=0):
    return np.random.default_rng([seed, rows, columns]).normal(size=(rows, columns)).astype(dtype)


def bound(dtype, p=1):
    return (1e-5 if np.dtype(dtype) == np.float32 else 1e-13) / min(p, 1)


def assert_close(got, expected, p=1):
    np.testing.assert_allclose(got, expected, rtol=bound(got.dtype, p), atol=0)


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


def exact_distance(x, y, p, w=None, scale=None, squared=False, omit=False):
    """The definition in 200-bit arithmetic, which has no overflow."""
    with mpmath.workprec(200):
        w, scale = ([1] * len(x) if given is None else given for given in (w, scale))
        cells = [[mpmath.mpf(v) for v in np.asarray(row).tolist()] for row in (x, y, w, scale)]
        columns = [column for column in zip(*cells, strict=True) if column[2] > 0]
        everything = sum(column[2] for column in columns)
        if omit:
            columns = [c for c in columns if not (mpmath.isnan(c[0]) or mpmath.isnan(c[1]))]
        gaps = [(abs(a - b) / s, weight) for a, b, weight, s in columns]
        if not gaps:
            return mpmath.nan if everything else mpmath.mpf(0)
        if any(mpmath.isnan(gap) for gap, _ in gaps):
            return mpmath.nan
        if p == inf:
            return max(gap for gap, _ in gaps)
        total = sum(weight * gap ** mpmath.mpf(p) for gap, weight in gaps)
        total *= everything / sum(weight for _, weight in gaps)
        return total if squared else total ** (1 / mpmath.mpf(p))


def assert_exact(got, exact, p):
    """To the bound, and with the right answer at both ends of the range."""
    limits, tolerance = np.finfo(got.dtype), bound(got.dtype, p)
    if mpmath.isnan(exact):
        assert np.isnan(got)
    elif exact == 0:
        assert got == 0
    elif np.isinf(got):
        assert exact >= float(limits.max) * (1 - tolerance)
    else:
        assert abs(mpmath.mpf(float(got)) - exact) <= tolerance * max(exact, float(limits.tiny))


def start_python(code, *arguments, **environment):
    prelude = "import os, sys, time\nimport numpy as np\nimport fastdist\n"
    return subprocess.Popen(
        [sys.executable, "-c", prelude + textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == 0, err
    assert "Traceback" not in err, err
    return out.strip()


def run_python(code, *arguments, **environment):
    return output_of(start_python(code, *arguments, **environment))
