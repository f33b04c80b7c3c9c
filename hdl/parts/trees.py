"""Pipelined trees that count bits."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Value

from svmgate.hdl.parts.pipeline import Pipeline, extend, wire

# Full adders between registers: two layers of LUTs keep up with every other stage.
LAYERS_PER_STAGE = 2


def add_planes(pipe: Pipeline, planes: Sequence[Value], largest: int) -> Value:
    """The sum of all bits of `planes`, where those of plane p weigh 2**p. It is at most `largest`.

    Full adders bring each plane down to two bits, and one carry chain adds what is left. They work on
    whole vectors, which keeps the Verilog short and quick to simulate.
    """
    width = max(largest.bit_length(), 1)
    planes = [*planes, *[Cat()] * width][:width]
    level = 0
    while max(map(len, planes)) > 2:
        level += 1
        carry, reduced = Cat(), []
        for plane in planes:
            third = len(plane) // 3
            a, b, c = (plane[part * third : (part + 1) * third] for part in range(3))
            kept, carry = Cat(plane[3 * third :], a ^ b ^ c, carry), a & b | c & (a | b)
            reduced.append(kept)
        if level % LAYERS_PER_STAGE == 0 or max(map(len, reduced)) <= 2:
            planes = pipe.cut_all(f"level{level}", reduced)
        else:
            planes = [wire(pipe.m, plane, f"level{level}_{p}") for p, plane in enumerate(reduced)]
    first, second = (Cat(extend(plane, 2)[row] for plane in planes) for row in range(2))
    return pipe.cut("count", (first + second)[:width])


def popcount(pipe: Pipeline, bits: Value) -> Value:
    """The number of ones in `bits`."""
    return add_planes(pipe, [bits], len(bits))


def rank(thermometer: Value) -> Value:
    """The number of ones in a thermometer code: bit b flips at every 2**b-th threshold."""
    return Cat(thermometer[(1 << bit) - 1 :: 1 << bit].xor() for bit in range(len(thermometer).bit_length()))
