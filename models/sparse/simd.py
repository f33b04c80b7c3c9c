"""Vector operations on the bits of words, which LLVM does not find in a loop over them."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

# The bits of a row that `count_bits` takes at once: a line of the processor's cache.
BLOCK = 512
# `count_bits` asks for the row of the entry that is this far ahead, so so many must follow its last.
AHEAD = 16
# Callers leave out an intrinsic's first parameter, which a type checker cannot know.
intrinsic: Any = extending.intrinsic

_BITS = ir.VectorType(ir.IntType(1), 64)
_SHORTS = ir.VectorType(ir.IntType(16), BLOCK // 16)


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    single = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(ir.IntType(32), lanes), None))


def _at(builder: Any, array: Any, start: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


def _array(context: Any, builder: Any, signature: Any, args: Any, at: int) -> Any:
    return context.make_array(signature.args[at])(context, builder, args[at])


@intrinsic
def add_plane(_: Any, sums: Any, plane: Any, value: Any) -> Any:
    """Add `value` to `sums[row]` for each row that is set in `plane`. Both are contiguous."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out, words = (_array(context, builder, signature, args, at) for at in (0, 1))
        addend = _spread(builder, context.cast(builder, args[2], value, sums.dtype), 64)
        with cgutils.for_range(builder, words.nitems) as loop:
            pointer = _at(builder, out, builder.mul(loop.index, loop.index.type(64)), addend.type)
            mask = builder.bitcast(builder.load(builder.gep(words.data, [loop.index])), _BITS)
            before = builder.load(pointer, align=1, typ=addend.type)
            builder.store(builder.select(mask, builder.add(before, addend), before), pointer, align=1)

    return types.void(sums, plane, value), generate


@intrinsic
def nonzero_bits(_: Any, values: Any, start: Any) -> Any:
    """A word that tells which of the 64 `values` from `start` on are not 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(values.dtype), 64)
        pointer = _at(builder, _array(context, builder, signature, args, 0), args[1], vector)
        lanes = builder.icmp_signed("!=", builder.load(pointer, align=1, typ=vector), vector(None))
        return builder.bitcast(lanes, ir.IntType(64))

    return types.int64(values, types.intp), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest set bit of a word that is not 0."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def count_bits(_: Any, counts: Any, words: Any, entries: Any, power: Any) -> Any:
    """Add up the `BLOCK` bits from `words[entry >> 1]` on, inverted for an odd entry, over all `entries`.

    Each counts for two to the `power`.

    Bit `b` is counted in the 16-bit `counts[b % 16 * (BLOCK // 16) + b // 16]`. Fifteen entries at a time
    are summed in nibbles, a quarter of the bits to each of four vectors.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out, rows, picks = (_array(context, builder, signature, args, at) for at in range(3))
        index, word = picks.nitems.type, ir.IntType(32)
        nibbles = [cgutils.alloca_once(builder, _SHORTS) for _ in range(4)]
        powers = _spread(builder, builder.trunc(args[3], _SHORTS.element), _SHORTS.count)
        fetching = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        prefetch = cgutils.get_or_insert_function(builder.module, fetching, "llvm.prefetch.p0")

        def row(at: Any) -> tuple[Any, Any]:
            entry = builder.zext(builder.load(builder.gep(picks.data, [at])), index)
            return entry, _at(builder, rows, builder.lshr(entry, index(1)), _SHORTS)

        def add(total: Any, vector: Any, shift: int, mask: int, scale: Any = None) -> None:
            shifts, masks = (_SHORTS([value] * _SHORTS.count) for value in (shift, mask))
            part = builder.and_(builder.lshr(vector, shifts), masks)
            part = part if scale is None else builder.shl(part, scale)
            builder.store(builder.add(builder.load(total, align=1, typ=_SHORTS), part), total, align=1)

        with cgutils.for_range_slice(builder, index(0), picks.nitems, index(15)) as (start, _):
            for nibble in nibbles:
                builder.store(_SHORTS(None), nibble)
            end = builder.add(start, index(15))
            end = builder.select(builder.icmp_signed("<", end, picks.nitems), end, picks.nitems)
            with cgutils.for_range_slice(builder, start, end, index(1)) as (at, _):
                ahead = builder.bitcast(row(builder.add(at, index(AHEAD)))[1], cgutils.voidptr_t)
                builder.call(prefetch, [ahead, word(0), word(3), word(1)])
                entry, pointer = row(at)
                odd = builder.sext(builder.trunc(entry, ir.IntType(1)), _SHORTS.element)
                bits = builder.load(pointer, align=1, typ=_SHORTS)
                bits = builder.xor(bits, _spread(builder, odd, _SHORTS.count))
                for shift, nibble in enumerate(nibbles):
                    add(nibble, bits, shift, 0x1111)
            for bit in range(16):
                total = _at(builder, out, index(bit * _SHORTS.count), _SHORTS)
                add(total, builder.load(nibbles[bit % 4]), bit // 4 * 4, 15, powers)

    return types.void(counts, words, entries, types.int64), generate
