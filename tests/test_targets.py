"""The code emitted for CPUs that this machine may not be."""

import json
import platform

import pytest
from support import run_python

# Compiles, without running, and prints the loop that does the most subtractions.
HOTTEST_LOOPS = r"""
import json, re
from fastdist._cpu import kernels
from fastdist._variant import Variant, formula_for

loops = []
for p, dtype in (1, "float32"), (2, "float64"), (np.inf, "float32"), (1.7, "float32"):
    (assembly,) = kernels.matrix(Variant(formula_for(p), dtype, dtype)).inspect_asm().values()
    bodies = [m[2] for m in re.finditer(r"(?m)^(\.?LBB\w+):\n((?:\t.*\n)+?)\tj\w+\t\1$", assembly)]
    loops.append(max(bodies, key=lambda body: body.count("vsubp") if "vbroadcast" in body else 0))
print(json.dumps(loops))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 assembly")
@pytest.mark.parametrize(
    ("cpu", "features", "register"),
    [
        ("skylake-avx512", "+avx2,+fma,+avx512f,+avx512dq,+avx512bw", "zmm"),
        ("znver3", "+avx2,+fma", "ymm"),
    ],
)
def test_inner_loops_are_full_width_and_do_not_spill(cpu, features, register, tmp_path):
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": tmp_path}
    *cheap, general = json.loads(run_python(HOTTEST_LOOPS, **target))
    for body in *cheap, general:
        assert all(register in line for line in body.splitlines() if "vsub" in line)
        assert "call" not in body
    for body in cheap:
        assert body.count("vsubp") >= 8
        assert not any("mm" in line and line.endswith("(%rsp)") for line in body.splitlines())
