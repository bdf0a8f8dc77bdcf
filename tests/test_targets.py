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


# Checks the int16 kernel's keys against its codes, whichever way it multiplies.
EXACT_KEYS = """
from fastdist._cpu import kernels, target
target.SPARE_ADDERS = {}
from fastdist._cpu.encoding import Sieve
from fastdist._problem import as_sets, prepare

for d in *range(1, 20), 255, 256, 700:
    X = np.random.default_rng(d).standard_normal((70, d))
    X[:20] = 1e3 * (np.arange(d) % 4 == np.arange(20)[:, None] % 4) * np.sign(X[:20])
    problem = prepare(as_sets(X, X, ("X", "Y")), "euclidean")
    sieve = Sieve(problem, np.zeros(d), np.ones(d), d**0.5)
    codes, keys = sieve.read(problem.x), np.empty((70, 70), "int32")
    kernels.matrix(sieve.variant)(codes, codes, 2, sieve.factors, keys, 0, 0, 70, 0)
    cells = codes.view("int16")[:, :d].astype("int64")
    assert (keys == ((cells[:, None] - cells) ** 2).sum(axis=2)).all(), d
print("exact")
"""


@pytest.mark.parametrize("spare_adders", [False, True])
def test_shared_multiplications_are_exact(spare_adders, tmp_path):
    assert run_python(EXACT_KEYS.format(spare_adders), NUMBA_CACHE_DIR=tmp_path).strip() == "exact"
