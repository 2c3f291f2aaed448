"""Short cuts from Numba's IR to LLVM's, for what kernels do most: index arrays, count through ranges and do sums.

Numba copies an array or a range to the stack to read one of its fields, and LLVM then spends its time undoing that.
Each short cut means the same as Numba's own way, to which everything else is left. That includes the start of a
range: written more simply, it leads LLVM to unroll some loops for the worse.
"""

import operator
from collections import Counter
from functools import cache, reduce
from typing import Any, cast

from numba.core import cgutils, ir, ir_utils, types, typing
from numba.core.callwrapper import PyCallWrapper
from numba.core.lowering import Lower
from numba.core.pythonapi import NativeValue

WRAPPER = "wrapper"  # The name of the LLVM module that Python calls into.
_EXTREMES: dict[Any, Any] = {min: operator.lt, max: operator.gt}
_PAIR = ("pair_first", "pair_second")


@cache
def _signature(context: Any, function: Any, arguments: tuple[Any, ...]) -> Any:
    if _is_extreme(function, arguments):
        return typing.signature(context.unify_types(*map(types.unliteral, arguments)), *arguments)
    return context.resolve_function_type(function, arguments, {})


def _is_extreme(function: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether this is `min` or `max` of numbers, for which Numba would compile a function of its own."""
    numbers = len(arguments) > 1 and all(isinstance(argument, types.Number) for argument in arguments)
    return numbers and getattr(function, "typing_key", None) in _EXTREMES


class Typing:
    """Numba's typing context, but it remembers each call's signature instead of trying every overload again."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return self._context.resolve_function_type(function, arguments, keywords)
        return _signature(self._context, function, tuple(arguments))

    def resolve_setitem(self, *arguments: Any) -> Any:
        return _signature(self._context, operator.setitem, arguments)


class Lowering(Lower):
    def init(self) -> None:
        """Keep a variable that is assigned once off the stack. In this order of blocks, it is set before any use."""
        self.blocks = ir_utils.rename_labels(self.blocks)
        self.firstblk = min(self.blocks)
        assigned = Counter(step.target.name for block in self.blocks.values() for step in block.find_insts(ir.Assign))
        self._singly_assigned_vars = {name for name, times in assigned.items() if times == 1}
        self._blk_local_varmap: dict[str, Any] = {}

    def lower_binop(self, kind: Any, expression: Any, operation: Any) -> Any:
        if operation in (operator.pow, operator.ipow):  # A constant power is made into products.
            return super().lower_binop(kind, expression, operation)
        signature = self.fndesc.calltypes[expression]
        left, right = signature.args
        operands = [self._cast_var(expression.lhs, left), self._cast_var(expression.rhs, right)]
        typing_context = self.context.typing_context
        exact = _signature(typing_context, operation, signature.args)
        result = self.context.get_function(typing_context.resolve_value_type(operation), exact)(self.builder, operands)
        return self.context.cast(self.builder, result, signature.return_type, kind)

    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if not self._is_element(array, index):
            return super().lower_getitem(kind, expression, array, index, signature)
        dtype = self.typeof(array.name).dtype
        element = self.context.unpack_value(self.builder, dtype, self._address(array, index, signature.args[1]))
        return self.context.cast(self.builder, element, dtype, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if not self._is_element(array, index):
            return super().lower_setitem(array, index, value, signature)
        dtype = self.typeof(array.name).dtype
        element = self.context.cast(self.builder, self._cast_var(value, signature.args[2]), signature.args[2], dtype)
        return self.context.pack_value(self.builder, dtype, element, self._address(array, index, signature.args[1]))

    def _is_element(self, array: Any, index: Any) -> bool:
        kind, axes = self.typeof(array.name), _members(self.typeof(index.name))
        if not (isinstance(kind, types.Array) and kind.layout == "C" and kind.aligned):
            return False
        integers = len(axes) == kind.ndim and all(isinstance(axis, types.Integer) for axis in axes)
        return integers and not self.context.enable_boundscheck

    def _address(self, array: Any, index: Any, index_type: Any) -> Any:
        builder, value = self.builder, self._cast_var(index, index_type)
        positions = cgutils.unpack_tuple(builder, value) if isinstance(index_type, types.BaseTuple) else [value]
        offset = None
        for axis, (position, kind) in enumerate(zip(positions, _members(index_type), strict=True)):
            size = self._field(array, "shape", axis)
            position = self.context.cast(builder, position, kind, types.intp)
            if kind.signed:  # A negative index counts from the end.
                negative = builder.icmp_signed("<", position, position.type(0))
                position = builder.select(negative, builder.add(position, size), position)
            offset = position if offset is None else builder.add(builder.mul(offset, size), position)
        return builder.gep(self._field(array, "data"), [offset])

    def _field(self, variable: Any, name: str, *within: int) -> Any:
        position = self.context.data_model_manager[self.typeof(variable.name)].get_field_position(name)
        return self.builder.extract_value(self.loadvar(variable.name), [position, *within])

    def _lower_call_normal(self, function: Any, call: Any, signature: Any) -> Any:
        name, builder = getattr(function, "typing_key", None), self.builder
        if name is len and not call.vararg and isinstance(signature.args[0], types.Array):
            return self._field(call.args[0], "shape", 0)
        if name is range:
            arguments = self.fold_call_args(function, signature, call.args, call.vararg, call.kws)
            integer = arguments[0].type
            if len(arguments) == 1:
                arguments.insert(0, integer(0))
            if len(arguments) == 2:
                arguments.append(integer(1))
            return cgutils.make_anonymous_struct(builder, arguments)
        if _is_extreme(function, signature.args):
            kind = signature.return_type
            beats = self.context.get_function(_EXTREMES[name], typing.signature(types.boolean, kind, kind))
            common = typing.signature(kind, *[kind] * len(signature.args))
            best, *others = self.fold_call_args(function, common, call.args, call.vararg, call.kws)
            for other in others:
                best = builder.select(beats(builder, (other, best)), other, best)
            return best
        return super()._lower_call_normal(function, call, signature)

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        if expression.op in _PAIR:
            return self.builder.extract_value(self.loadvar(expression.value.name), _PAIR.index(expression.op))
        if expression.op == "iternext" and isinstance(self.typeof(expression.value.name), types.RangeIteratorType):
            return self._advance_range(expression.value)
        return super().lower_expr(kind, expression)

    def _advance_range(self, iterator: Any) -> Any:
        """The next value, and whether there was one."""
        builder, position, remaining = self.builder, self._field(iterator, "iter"), self._field(iterator, "count")
        value, count = builder.load(position), builder.load(remaining)
        with builder.if_then(found := builder.icmp_signed(">", count, count.type(0))):
            builder.store(builder.sub(count, count.type(1), flags=["nsw"]), remaining)
            builder.store(builder.add(value, self._field(iterator, "step")), position)
        return cgutils.make_anonymous_struct(builder, [value, found])

    def create_cpython_wrapper(self, release_gil: bool = False) -> None:
        module = self.context.create_module(WRAPPER)
        callee = self.context.declare_function(module, self.fndesc)
        _Wrapper(self.context, module, callee, self.fndesc, self.env, self.call_helper, release_gil).build()
        self.library.add_ir_module(module)


class _Wrapper(PyCallWrapper):
    """What Python calls. It does not check arrays and tuples again, as their types are what chose this code."""

    def build_wrapper(self, api: Any, builder: Any, *parameters: Any) -> None:
        context, checked = self.context, api.to_native_value

        def unbox(kind: Any, value: Any) -> NativeValue:
            if isinstance(kind, types.Array):
                with builder.goto_entry_block():
                    array = builder.alloca(context.get_value_type(kind))
                api.numba_array_adaptor(value, builder.bitcast(array, api.voidptr))
                return NativeValue(builder.load(array))
            if isinstance(kind, types.BaseTuple):
                members = [unbox(member, api.tuple_getitem(value, at)) for at, member in enumerate(_members(kind))]
                failed = reduce(builder.or_, (member.is_error for member in members), cgutils.false_bit)
                return NativeValue(context.make_tuple(builder, kind, [member.value for member in members]), failed)
            return checked(kind, value)

        api.to_native_value = unbox
        super().build_wrapper(api, builder, *parameters)


def _members(kind: Any) -> tuple[Any, ...]:
    return tuple(cast(Any, kind)) if isinstance(kind, types.BaseTuple) else (kind,)
