"""What the CPU that Numba compiles for can do. That need not be the host."""

from numba.core.registry import cpu_target

IDENTITY = TRIPLE, CPU_NAME, _FEATURES = cpu_target.target_context.codegen().magic_tuple()


def has(feature: str) -> bool:
    return f"+{feature}" in _FEATURES.split(",")


X86 = TRIPLE.startswith("x86_64")
ARM = TRIPLE.startswith(("aarch64", "arm64"))
AVX512 = has("avx512f") and has("avx512dq") and has("avx512bw")
AVX2 = has("avx2")

INSTRUCTION_SET = "AVX-512" if AVX512 else "AVX2" if AVX2 else "NEON" if ARM else "128-bit"
REGISTER_BYTES = 64 if AVX512 else 32 if AVX2 else 16
REGISTERS = 32 if AVX512 or ARM else 16
FMA = has("fma") or ARM
# Two of the four vector units multiply integers and add the product, and the other two only add.
SPARE_ADDERS = CPU_NAME in ("znver4", "znver5")
