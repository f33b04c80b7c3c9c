"""The tables of a `WeightedSum` that every core holds in the same form."""

from amaranth.hdl import Shape, signed

from svmgate.hdl.decide import class_index, held_low
from svmgate.hdl.parts.tables import Lookup, Tables
from svmgate.models.arithmetic.weighted import WeightedSum


def sum_width(weighted: WeightedSum, writable: bool, items: int) -> int:
    """Bits that no sum overflows: for these weights, or if `writable` for any `items` of them."""
    width = (weighted.bound() + 1).bit_length() + 1
    if writable:
        # Half the range for the terms, and half for a bias.
        return max(width, weighted.multiplier.product_bits + items.bit_length() + 2) + 1
    return width


def answer_shape(weighted: WeightedSum, width: int) -> Shape:
    return signed(width) if weighted.rule == "value" else class_index(weighted.classes)


def add_bias(tables: Tables, weighted: WeightedSum, width: int, one_line: bool = False) -> Lookup:
    """The sums' start values."""
    multiplier = weighted.multiplier
    tables.shape.update(
        rule=weighted.rule,
        classes=weighted.classes,
        fraction_bits=multiplier.fraction_bits,
        product_bits=multiplier.product_bits,
    )
    bias = weighted.bias - held_low(weighted.rule)
    return tables.add("bias", bias[None] if one_line else bias, signed(width - 1))
