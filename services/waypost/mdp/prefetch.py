"""A hint for compiled loops that visit large arrays in an order the processor cannot guess."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the cache. It reads nothing, so any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(hint, [address, word(0), word(3), word(1)])  # Read, keep, data.

    return types.void(array, types.int64), generate
