"""A vector type for Numba, with the few operations that the kernels need.

A `Vector` is one LLVM vector, several registers wide. LLVM splits it into whatever the CPU has (AVX-512,
AVX2, NEON), so code that reads as scalar arithmetic keeps several independent instructions in flight.
Numbers mix freely with vectors and are broadcast.
"""

import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from kdesample._base.types import Array
from kdesample._kernels.jit import CONFIG

_FEATURES = CONFIG.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()

# Four accumulators of this size fill half of the registers; wider ones would spill.
VECTOR_BYTES = 256 if "+avx512f" in _FEATURES else 64
DOUBLES = VECTOR_BYTES // 8
# AMD's Zen cores add in units of their own, which a loop of pure multiply-adds leaves idle.
SPARE_ADDERS = (CONFIG.CPU_NAME or binding.get_host_cpu_name()).startswith("znver")


def lanes(dtype: Any) -> int:
    """How many numbers of this type one vector holds."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    raw = np.zeros(size + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype = dtype
        self.count = count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _broadcast(builder: Any, value: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), count), None))


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    """Call the LLVM intrinsic that is overloaded on the last argument's type."""
    vector = args[-1].type
    signature = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args, **flags)


def _operation(emit: Callable[..., Any], arity: int, result: Any = None, function: Any = None) -> Any:
    """Teach Numba a function of vectors and numbers. `result` maps the vector type to the return type."""

    def placeholder(*args: Any) -> Any:
        raise TypeError("vector operations exist in compiled code only")

    def vector_among(kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    def infer(*kinds: Any) -> Any:
        vector = vector_among(kinds)
        return result(vector) if vector and result else vector

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = vector_among(signature.args)
        operands = []
        for arg, kind in zip(args, signature.args, strict=True):
            if not isinstance(kind, Vector):
                arg = _broadcast(builder, context.cast(builder, arg, kind, vector.dtype), vector.count)
            operands.append(arg)
        return emit(builder, *operands)

    function = function or placeholder
    typers: Any = {1: lambda a: infer(a), 2: lambda a, b: infer(a, b), 3: lambda a, b, c: infer(a, b, c)}
    type_callable(function)(lambda context: typers[arity])
    for kinds in itertools.product((Vector, types.Number), repeat=arity):
        if Vector in kinds:
            lower_builtin(function, *kinds)(lower)
    return function


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, "fmuladd", a.type, a, b, c)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _sign(builder: Any, a: Any) -> Any:
    zero, one, minus_one = (_broadcast(builder, a.type.element(value), a.type.count) for value in (0, 1, -1))
    return builder.select(builder.fcmp_ordered(">=", a, zero), one, minus_one)


def _any(comparison: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        mask = builder.fcmp_ordered(comparison, a, b)
        return _call(builder, "vector.reduce.or", ir.IntType(1), mask)

    return emit


def _sum(builder: Any, a: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", a.type.element, a.type.element(0), a, fastmath=("reassoc",))


def _max(builder: Any, a: Any) -> Any:
    return _call(builder, "vector.reduce.fmax", a.type.element, a, fastmath=("nnan",))


def _exp2_coefficients(degree: int) -> Array:
    """The q for which 1 + f q(f) has the least relative error from 2**f on [-1/2, 1/2], highest power first.

    That form makes 2**0 exactly 1, so rescaling by an unchanged maximum adds no error.
    """
    nodes = np.cos(np.pi * (np.arange(200) + 0.5) / 200) / 2
    powers = np.vander(2 * nodes, degree + 1)[:, :-1] / 2 ** nodes[:, None]
    goal = -np.expm1(-nodes * np.log(2))
    weights = np.ones(len(nodes))
    for _ in range(20 if degree < 10 else 1):  # Lawson's reweighting turns least squares into least maximum
        solution = np.linalg.lstsq(powers * weights[:, None] ** 0.5, goal * weights**0.5)[0]
        weights *= np.abs(powers @ solution - goal)
    return solution * 2.0 ** np.arange(degree, 0, -1)


def _exp2(single_degree: int, double_degree: int) -> Callable[..., Any]:
    """`2 ** (x - whole)`: a polynomial in the fraction, with the whole part added to the exponent bits.

    `whole` is a whole number under 2**21 in size, which makes subtracting it free.
    """

    def emit(builder: Any, x: Any, whole: Any) -> Any:
        single = isinstance(x.type.element, ir.FloatType)
        bits, mantissa = (32, 23) if single else (64, 52)
        degree = single_degree if single else double_degree
        # Stopping at 2**lowest keeps products clear of subnormal numbers, which are very slow.
        lowest = -80 if single else -600
        integers = ir.VectorType(ir.IntType(bits), x.type.count)

        def constant(value: float, kind: Any = x.type) -> Any:
            return _broadcast(builder, kind.element(value), kind.count)

        x = _maximum(builder, x, builder.fadd(whole, constant(lowest)))
        rounder = builder.fsub(constant(1.5 * 2**mantissa), whole)
        shifted = builder.fadd(x, rounder)
        fraction = builder.fsub(x, builder.fsub(shifted, rounder))
        coefficients = _exp2_coefficients(degree)
        value = constant(coefficients[0])
        for coefficient in (*coefficients[1:], 1.0):
            value = _fma(builder, value, fraction, constant(coefficient))
        exponent = builder.shl(builder.bitcast(shifted, integers), constant(mantissa, integers))
        return builder.bitcast(builder.add(builder.bitcast(value, integers), exponent), x.type)

    return emit


for _functions, _emit in (
    ((operator.add, operator.iadd), ir.IRBuilder.fadd),
    ((operator.sub, operator.isub), ir.IRBuilder.fsub),
    ((operator.mul, operator.imul), ir.IRBuilder.fmul),
    ((operator.truediv,), ir.IRBuilder.fdiv),
):
    for _function in _functions:
        _operation(_emit, 2, function=_function)

fma = _operation(_fma, 3)
less_square = _operation(lambda builder, a, b: _fma(builder, builder.fneg(b), b, a), 2)  # a - b * b
maximum = _operation(_maximum, 2)
fill = _operation(lambda builder, like, value: value, 2)  # fill(like, number): the number in every lane
sign = _operation(_sign, 1)  # of 0 it is 1
rounded = _operation(lambda builder, a: _call(builder, "rint", a.type, a), 1)
any_above = _operation(_any(">"), 2, lambda vector: types.boolean)
any_reach = _operation(_any(">="), 2, lambda vector: types.boolean)
lane_sum = _operation(_sum, 1, lambda vector: vector.dtype)
lane_max = _operation(_max, 1, lambda vector: vector.dtype)
exp2 = _operation(_exp2(6, 11), 2)  # to rounding error
quick_exp2 = _operation(_exp2(4, 6), 2)
LOG2_E = math.log2(math.e)  # in compiled code, that would be a call
QUICK_EXP2_ERROR = 2.7e-9  # relative, in float64


def _address(context: Any, builder: Any, signature: Any, args: Any, count: int) -> Any:
    """A pointer to `count` numbers from array[index] on, checked when Numba's bounds checks are on."""
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, args[0])
    values = cgutils.unpack_tuple(builder, args[1])
    index = [context.cast(builder, i, of, types.intp) for i, of in zip(values, index_kind, strict=True)]
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(count - 1))]
        cgutils.get_item_pointer(context, builder, kind, array, last, boundscheck=True)
    pointer = cgutils.get_item_pointer(
        context, builder, kind, array, index, boundscheck=context.enable_boundscheck
    )
    return builder.bitcast(pointer, ir.VectorType(context.get_value_type(kind.dtype), count).as_pointer())


def _convert(builder: Any, value: Any, kind: Any) -> Any:
    if value.type == kind:
        return value
    return (builder.fptrunc if isinstance(kind.element, ir.FloatType) else builder.fpext)(value, kind)


def _loading(vector: Vector, *kinds: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_address(context, builder, signature, args, vector.count), align=4)
        return _convert(builder, value, context.get_value_type(vector))

    return vector(*kinds), emit


def _intrinsic(definition: Callable[..., Any]) -> Any:
    """Callers leave out the typing context, which Numba's own annotation does not allow for."""
    return intrinsic(definition)


@_intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """A full vector of the array's own type, from array[index] on."""
    return _loading(Vector(array.dtype, lanes(array.dtype.name)), array, index)


@_intrinsic
def load_doubles(typing: Any, array: Any, index: Any) -> Any:
    """A full vector of float64, whatever the array's type."""
    return _loading(Vector(types.float64, DOUBLES), array, index)


@_intrinsic
def load_line(typing: Any, array: Any, index: Any) -> Any:
    """One cache line: eight float64."""
    return _loading(Vector(types.float64, 8), array, index)


@_intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from array[index] on, in the array's precision."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _address(context, builder, signature, args, vector.count)
        kind = ir.VectorType(context.get_value_type(array.dtype), vector.count)
        builder.store(_convert(builder, args[2], kind), pointer, align=4)

    return types.none(array, index, vector), emit


@_intrinsic
def at(typing: Any, array: Any, index: Any) -> Any:
    """array[index], without the test for negative indices that slows an inner loop."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _address(context, builder, signature, args, 1)
        return builder.load(builder.bitcast(pointer, context.get_value_type(array.dtype).as_pointer()))

    return array.dtype(array, index), emit
