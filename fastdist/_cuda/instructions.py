"""Single instructions that Numba has no name for."""

from typing import Any

from llvmlite import ir
from numba import cuda
from numba.cuda.extending import intrinsic


def instruction(name: str) -> Any:
    """A PTX instruction on floats, as `function((a, b, ...))`."""

    @intrinsic
    def function(typing_context: Any, operands: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = [builder.extract_value(values[0], i) for i in range(len(operands))]
            real, places = given[0].type, range(len(given) + 1)
            text = f"{name} {', '.join(f'${i}' for i in places)};"
            registers = "=" + ",".join("f" if name.endswith("f32") else "d" for _ in places)
            kind = ir.FunctionType(real, [real] * len(given))
            return builder.call(ir.InlineAsm(kind, text, registers), given)

        return operands[0](operands), emit

    return function


def has_max_with_nan() -> bool:
    return cuda.get_current_device().compute_capability >= (8, 0)
