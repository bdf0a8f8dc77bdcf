"""The AVX-512 instructions that no portable code compiles to."""

from llvmlite import ir

from .simd import I32, Vec, apply, builder, call, lanes_of, spread

_MAGNITUDE_OF_LARGER = 0b1011
_CURRENT_ROUNDING = 4


def inverse_sqrt(x: Vec) -> Vec:
    """To 14 bits."""
    return _instruction("rsqrt14", [x], [], [])


def larger_magnitude(a: Vec, b: Vec) -> Vec:
    """max(|a|, |b|), which loses a NaN."""
    return _instruction("mask.range", [a, b], [_MAGNITUDE_OF_LARGER], [_CURRENT_ROUNDING])


def compress(integers: Vec, bits: Vec) -> Vec:
    """The lanes whose bit is 1, moved to the front. Zen 4 is slow at doing so in a store."""
    b, value, lanes = builder(), integers.register, integers.lanes
    mask = b.bitcast(b.trunc(bits.register, ir.IntType(lanes)), ir.VectorType(ir.IntType(1), lanes))
    name = f"llvm.x86.avx512.mask.compress.v{lanes}{value.type.element}"
    return Vec(call(name, value.type, value, value, mask), integers.dtype)


def _instruction(name: str, operands: list[Vec], before: list[int], after: list[int]) -> Vec:
    """On every lane. `before` and `after` are the constants on either side of its mask."""
    dtype, lanes = operands[0].dtype, lanes_of(operands[0].dtype)
    name = f"llvm.x86.avx512.{name}.{'ps' if dtype.itemsize == 4 else 'pd'}.512"

    def emit(*registers: ir.Value) -> ir.Value:
        mask = registers[0], ir.IntType(lanes)(-1)
        constants = *map(I32, before), *mask, *map(I32, after)
        return call(name, registers[0].type, *registers, *constants)

    result = apply(emit, *(spread(operand, dtype, lanes) for operand in operands))
    return result if operands[0].lanes > 1 else result.first()
