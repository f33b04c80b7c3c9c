"""Masked vector additions, which LLVM does not find in a loop over the bits of a word."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 64
# Callers leave out an intrinsic's first parameter, which a type checker cannot know.
intrinsic: Any = extending.intrinsic


def _where(builder: Any, word: Any, value: Any, sums: Any) -> Any:
    """`sums`, plus `value` in each lane whose bit of `word` is set."""
    zero = ir.Constant(ir.IntType(32), 0)
    single = builder.insert_element(ir.Constant(sums.type, None), value, zero)
    spread = builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(zero.type, LANES), None))
    mask = builder.bitcast(word, ir.VectorType(ir.IntType(1), LANES))
    return builder.select(mask, builder.add(sums, spread), sums)


def _lanes(builder: Any, data: Any, start: Any, element: Any) -> tuple[Any, Any]:
    vector = ir.VectorType(element, LANES)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), vector


@intrinsic
def add_plane(_: Any, sums: Any, plane: Any, value: Any) -> Any:
    """Add `value` to `sums[row]` for each row that is set in `plane`. Both are contiguous."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out, words = (context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, 1))
        addend = context.cast(builder, args[2], value, sums.dtype)
        with cgutils.for_range(builder, words.nitems) as loop:
            start = builder.mul(loop.index, loop.index.type(LANES))
            pointer, vector = _lanes(builder, out.data, start, addend.type)
            word = builder.load(builder.gep(words.data, [loop.index]))
            total = _where(builder, word, addend, builder.load(pointer, align=1, typ=vector))
            builder.store(total, pointer, align=1)

    return types.void(sums, plane, value), generate


@intrinsic
def sum_by_bit(_: Any, sums: Any, words: Any, rows: Any, values: Any) -> Any:
    """Set `sums[bit]` to the total of `values[row]` over those `rows` whose `words[row]` has the bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out, masks, picks, addends = (
            context.make_array(kind)(context, builder, arg)
            for kind, arg in zip(signature.args, args, strict=True)
        )
        element = context.get_value_type(sums.dtype)
        pointer, vector = _lanes(builder, out.data, context.get_constant(types.intp, 0), element)
        total = cgutils.alloca_once_value(builder, ir.Constant(vector, None))
        with cgutils.for_range(builder, picks.nitems) as loop:
            row = builder.load(builder.gep(picks.data, [loop.index]))
            word, addend = (builder.load(builder.gep(array.data, [row])) for array in (masks, addends))
            builder.store(_where(builder, word, addend, builder.load(total)), total)
        builder.store(builder.load(total), pointer, align=1)

    return types.void(sums, words, rows, values), generate
