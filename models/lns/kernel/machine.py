"""Kernel machines whose squares, products and powers are taken in logarithms."""

from dataclasses import dataclass, replace

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints, require
from svmgate.models.arithmetic.multiplier import Multiplier
from svmgate.models.arithmetic.weighted import WeightedSum
from svmgate.models.lns import ENGINE
from svmgate.models.lns.kernel.distance import Distance
from svmgate.models.lns.kernel.power import Power
from svmgate.models.machine import WeightedMachine
from svmgate.models.reference import KernelReference
from svmgate.models.schema import Schema


@dataclass(frozen=True, eq=False)
class KernelMachine(WeightedMachine):
    """A weighted sum of kernel values, which come from exactly one of `distance` and `power`."""

    kind, engine = "kernel", ENGINE

    weighted: WeightedSum
    distance: Distance | None = None
    power: Power | None = None

    def __post_init__(self) -> None:
        require((self.distance is None) != (self.power is None), "a kernel is a distance or a power")
        self.weighted.check_items(self.kernel.count, by_class=True)

    def check(self, widths: Ints) -> None:
        self.kernel.check(widths, self.weighted.multiplier)

    @property
    def kernel(self) -> Distance | Power:
        kernel = self.distance or self.power
        assert kernel is not None
        return kernel

    @staticmethod
    def quantise(
        reference: KernelReference, schema: Schema, multiplier: Multiplier, real: Floats
    ) -> KernelMachine:
        """The machine nearest to `reference`, with its gain and biases trimmed on the rows `real`."""
        levels = schema.quantise(real)
        distance, power, scale = None, None, np.ones(len(reference.vectors))
        if reference.kernel == "rbf":
            distance = Distance.quantise(reference, schema.widths, levels, multiplier)
        else:
            power, top = Power.quantise(reference, schema.widths, levels, multiplier)
            scale *= top
        machine = KernelMachine(WeightedSum.quantise(reference.expansion, multiplier, scale), distance, power)
        operands, exact = machine.operands(levels), reference.kernel_values(levels.astype(np.float64))
        # Rounding down all along the way makes every kernel value too large by about one factor.
        attenuation = operands & multiplier.zero
        clear = attenuation < min(8 << multiplier.fraction_bits, multiplier.zero)
        if clear.any():
            scale *= np.median(
                (np.abs(exact) / scale)[clear] * np.exp2(attenuation[clear] / 2**multiplier.fraction_bits)
            )
        plain = WeightedSum.quantise(reference.expansion, multiplier, scale)
        trimmed = plain.recentre(operands, reference.expansion.sums(exact))
        # Where kernel values vanish, a bias of one step may decide alone, and must keep its sign.
        bias = np.where(np.abs(trimmed.bias - plain.bias) > 1, trimmed.bias, plain.bias)
        return replace(machine, weighted=replace(plain, bias=bias))

    def operands(self, levels: Ints) -> Array:
        return self.kernel.operands(levels, self.weighted.multiplier)
