"""A SIMD vector type of ``LANES`` float32 values, and its intrinsics, for numba kernels.

LLVM's auto-vectoriser fails on loops that gather, or that must keep a block of accumulators in
registers. With this type a kernel states the vector operations explicitly, and LLVM lowers them to
the target's instruction set. ``+ - * /`` and the lane-wise intrinsics broadcast scalar operands.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

_CPU_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if _CPU_FEATURES is None:
    _CPU_FEATURES = binding.get_host_cpu_features().flatten()
LANES = 16 if "+avx512f" in _CPU_FEATURES else 8
CACHE_LINE_BYTES = 64

type Vector = Any  #: For annotations; the type exists only inside kernels.

intrinsic: Any = extending.intrinsic  # Numba's stub counts ``typing_context`` as an argument.
_IR_FLOAT, _IR_INT = ir.FloatType(), ir.IntType(32)
_IR_FLOAT_VECTOR, _IR_INT_VECTOR = ir.VectorType(_IR_FLOAT, LANES), ir.VectorType(_IR_INT, LANES)
_FASTMATH_FLAGS = ("contract", "nsz")


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _IR_FLOAT_VECTOR)


def round_up_to_lanes(count: int) -> int:
    """Round ``count`` up to a multiple of ``LANES``."""
    return -(-count // LANES) * LANES


def allocate_aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Return an uninitialised float32 array aligned to a cache line, which doubles load speed."""
    n_bytes = 4 * math.prod(shape)
    buffer = np.empty(n_bytes + CACHE_LINE_BYTES, np.uint8)
    offset = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[offset : offset + n_bytes].view(np.float32).reshape(shape)


def _emit_broadcast(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    """Convert a scalar ``value`` to a vector; return a vector unchanged."""
    if numba_type == _VECTOR:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    vector = builder.insert_element(_IR_FLOAT_VECTOR(ir.Undefined), scalar, _IR_INT(0))
    return builder.shuffle_vector(vector, vector, _IR_INT_VECTOR([0] * LANES))


def _make_codegen(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap ``emit(builder, *vectors)`` as a numba code generator that broadcasts scalars."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        typed_arguments = zip(signature.args, arguments, strict=True)
        vectors = [_emit_broadcast(context, builder, *argument) for argument in typed_arguments]
        return emit(builder, *vectors)

    return codegen


def _emit_select_less(builder: Any, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), if_true, if_false)


def _register_operator(operator_function: Any, instruction: str) -> None:
    """Implement a binary Python operator on vectors by the LLVM ``instruction``."""

    @type_callable(operator_function)
    def infer_type(context: Any) -> Any:
        return lambda a, b: _VECTOR if _VECTOR in (a, b) else None

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=_FASTMATH_FLAGS)

    for operand_types in (_VECTOR, _VECTOR), (_VECTOR, types.Number), (types.Number, _VECTOR):
        lower_builtin(operator_function, *operand_types)(_make_codegen(emit))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _register_operator(getattr(operator, _name), _instruction)
    _register_operator(getattr(operator, "i" + _name), _instruction)


def _emit_item_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return a pointer to ``array[index]``, for ``arguments`` that start with these two."""
    array_type, index_types = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    typed_indices = zip(cgutils.unpack_tuple(builder, arguments[1]), index_types, strict=True)
    indices = [context.cast(builder, *typed_index, types.intp) for typed_index in typed_indices]
    return cgutils.get_item_pointer(context, builder, array_type, array, indices)


def _is_contiguous_float32(array_type: Any) -> bool:
    return bool(array_type.dtype == types.float32 and array_type.layout == "C")


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """Load the vector that starts at ``array[index]``, without a bounds check."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_item_pointer(context, builder, signature, arguments)
        vector_pointer = builder.bitcast(pointer, _IR_FLOAT_VECTOR.as_pointer())
        return builder.load(vector_pointer, align=4, typ=_IR_FLOAT_VECTOR)

    return (_VECTOR(array, index), codegen) if _is_contiguous_float32(array) else None


@intrinsic
def store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Store a vector, or a broadcast scalar, at ``array[index]``, without a bounds check."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _emit_item_pointer(context, builder, signature, arguments)
        vector = _emit_broadcast(context, builder, value, arguments[2])
        builder.store(vector, builder.bitcast(pointer, _IR_FLOAT_VECTOR.as_pointer()), align=4)

    return (types.void(array, index, value), codegen) if _is_contiguous_float32(array) else None


@intrinsic
def gather(typing_context: Any, array: Any, index: Any, offsets: Any) -> Any:
    """Load into each lane the element that is ``offsets[lane]`` elements after ``array[index]``."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_item_pointer(context, builder, signature, arguments)
        integer_offsets = builder.fptosi(arguments[2], _IR_INT_VECTOR)
        result = _IR_FLOAT_VECTOR(ir.Undefined)
        for lane in map(_IR_INT, range(LANES)):
            offset = builder.extract_element(integer_offsets, lane)
            element = builder.load(builder.gep(pointer, [offset]))
            result = builder.insert_element(result, element, lane)
        return result

    return (_VECTOR(array, index, offsets), codegen) if _is_contiguous_float32(array) else None


@intrinsic
def broadcast(typing_context: Any, scalar: Any) -> Any:
    """Return a vector with ``scalar`` in every lane."""
    return _VECTOR(scalar), _make_codegen(lambda builder, vector: vector)


@intrinsic
def get_lane_indices(typing_context: Any) -> Any:
    """Return the vector (0, 1, ..., ``LANES`` - 1)."""
    indices = [float(lane) for lane in range(LANES)]
    return _VECTOR(), _make_codegen(lambda builder: _IR_FLOAT_VECTOR(indices))


@intrinsic
def select_less(typing_context: Any, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    """Return ``if_true`` in the lanes where ``a < b``, and ``if_false`` in the others."""
    return _VECTOR(a, b, if_true, if_false), _make_codegen(_emit_select_less)


@intrinsic
def minimum(typing_context: Any, a: Any, b: Any) -> Any:
    """Return the lane-wise minimum; a NaN in ``a`` gives ``b``."""
    codegen = _make_codegen(lambda builder, a, b: _emit_select_less(builder, a, b, a, b))
    return _VECTOR(a, b), codegen


@intrinsic
def maximum(typing_context: Any, a: Any, b: Any) -> Any:
    """Return the lane-wise maximum; a NaN in ``a`` gives ``b``."""
    codegen = _make_codegen(lambda builder, a, b: _emit_select_less(builder, b, a, a, b))
    return _VECTOR(a, b), codegen


def _wrap_llvm_intrinsic(
    name: str, result_type: Any = _VECTOR, ir_result_type: Any = _IR_FLOAT_VECTOR
) -> Any:
    """Expose the unary vector function ``llvm.<name>`` as a numba intrinsic."""

    def emit(builder: Any, vector: Any) -> Any:
        function_type = ir.FunctionType(ir_result_type, [_IR_FLOAT_VECTOR])
        symbol = f"llvm.{name}.v{LANES}f32"
        function = cgutils.get_or_insert_function(builder.module, function_type, symbol)
        return builder.call(function, [vector], fastmath=("nnan", "nsz"))

    return intrinsic(lambda typing_context, vector: (result_type(vector), _make_codegen(emit)))


absolute = _wrap_llvm_intrinsic("fabs")
floor = _wrap_llvm_intrinsic("floor")
sqrt = _wrap_llvm_intrinsic("sqrt")
reduce_max = _wrap_llvm_intrinsic("vector.reduce.fmax", types.float32, _IR_FLOAT)
reduce_min = _wrap_llvm_intrinsic("vector.reduce.fmin", types.float32, _IR_FLOAT)
