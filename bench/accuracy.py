"""Each library's relative error on the hard inputs: `python -m bench.accuracy [--write]`."""

import re
import sys
import warnings
from decimal import Decimal
from pathlib import Path

import numpy as np

import fastdist

from .cell import US, gaussian
from .peers import MATRIX_PEERS, installed
from .report import table

ROWS = 32  # PyTorch changes its method above 25
COPIED, SHIFTED = 1013.3 + 7.7 * np.arange(19), gaussian(2, 128, float) + 1000

# x, y, dtype, p
CASES = {
    "Ordinary, 128 columns": (*gaussian(2, 128, float), "f4", 2),
    "The same, 1000 from the origin": (*SHIFTED, "f4", 2),
    "Unix times": ([1.7e9, 5], [1.7e9 + 3, 9], "f8", 2),
    "Map coordinates": ([451200, 5411900], [451203, 5411904], "f4", 2),
    "A row and its copy": (COPIED, COPIED, "f4", 2),
    "100,000 columns of 0.1": (np.full(100_000, 0.1), np.zeros(100_000), "f4", 1),
    "Large p": ([3000, 4000], [0, 0], "f8", 100),
    "Large p, small values": ([2**-12, 2**-13], [0, 0], "f8", 100),
    "Modest p": ([30000, 40000], [0, 0], "f4", 10),
    "Huge values": ([3e200, 4e200], [0, 0], "f8", 2),
    "Tiny values": ([3e-200, 4e-200], [0, 0], "f8", 2),
    "Nanosecond timestamps": ([2**60 + 1], [2**60 + 4], "i8", 2),
    "NaN under a maximum": ([np.nan, 1, 2], [0, 0, 0], "f4", np.inf),
    "An infinite cell": ([np.inf, 1], [2, 1], "f4", 2),
}


def exact(x, y, p):
    if np.isnan(x).any():
        return Decimal("nan")
    gaps = [abs(Decimal(a) - Decimal(b)) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    return sum(gap**p for gap in gaps) ** (1 / Decimal(p))


def verdict(make, x, y, p):
    try:
        call = make(np.tile(x, (ROWS, 1)), np.tile(y, (ROWS, 1)), p)
        if call is None:
            return ""
        got, right = Decimal(float(call()[0, 0])), exact(x, y, p)
    except Exception:
        return "refuses"
    if got == right or (got.is_nan() and right.is_nan()):
        return "0"
    if got.is_finite() and right.is_finite() and right and abs(got / right - 1) < 0.01:
        return f"{float(abs(got / right - 1)):.0e}"
    return f"**gives {float(got):.3g}**"


def main():
    warnings.simplefilter("ignore")
    libraries = {US: lambda X, Y, p: lambda: fastdist.cdist(X, Y, p=p)} | installed(MATRIX_PEERS)
    for name in "SciPy on threads", "Numba loop":
        libraries.pop(name, None)
    rows = []
    for name, (x, y, dtype, p) in CASES.items():
        x, y = np.array(x, dtype), np.array(y, dtype)
        rows.append(
            [f"{name} ({x.dtype}, p = {p})", *(verdict(m, x, y, p) for m in libraries.values())]
        )
    text = table(["Input", *libraries], rows)
    print(text)
    if "--write" in sys.argv:
        page = Path(__file__).parents[1] / "docs" / "accuracy.md"
        page.write_text(re.sub(r"\| Input \|.*(\n\|.*)*", text, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
