"""What the parts of an `lns` kernel machine cost, counted as in `svmgate.hdl.costs`."""

from amaranth.utils import ceil_log2

from svmgate.hdl.core import Family
from svmgate.hdl.kernel_machine.core import ExpansionCore
from svmgate.hdl.lns.kernel.distance import DistanceKernel
from svmgate.hdl.lns.kernel.parts import dot_width
from svmgate.hdl.lns.kernel.power import Logarithms, PowerKernel
from svmgate.hdl.lns.kernel.projection import Projection
from svmgate.hdl.lns.kernel.sweep import Sweep
from svmgate.hdl.parts import costs
from svmgate.hdl.parts.costs import Cost
from svmgate.hdl.parts.tables import Table
from svmgate.models.lns.kernel_parts import Dots, Logarithm


def parts(core: ExpansionCore, family: Family) -> tuple[Cost, Cost, Cost]:
    """The encoder, what the lanes share of the kernel, and one lane's part of it."""
    encoder, kernel, own = core.encoder, core.kernel, Cost()
    if isinstance(encoder, Logarithms | Projection):
        own = _operand(encoder.dots, family)
    if isinstance(encoder, Projection):
        dots = encoder.dots
        own += costs.table(encoder.loadings, family) + costs.table(encoder.offsets, family)
        own += costs.ram(len(dots.centre), core.fields.width, family) + costs.multiply(
            dots.weighted.multiplier, True, family
        )
        own += Cost(2 * dot_width(dots) + 3 * encoder.loadings.width + 24 * encoder.row_clocks.bit_length())
    if isinstance(kernel, DistanceKernel):
        side, lane = kernel.weights, _distance(kernel, family)
    else:
        assert isinstance(kernel, PowerKernel)
        side, lane = kernel.offsets, _power(kernel, family)
    vectors = kernel.sweep.vectors
    shared = costs.stream(vectors, family) + Cost(2 * vectors.width + 4 * vectors.depth.bit_length())
    if isinstance(kernel, PowerKernel) or kernel.sweep.per_clock == 1:
        shared += costs.table(side, family) + Cost(2 * side.width + 16 * side.depth.bit_length() + 130)
    return own, shared, lane


def _log(logarithm: Logarithm, family: Family) -> Cost:
    """`kernel_parts.log_below_top`."""
    stages = ceil_log2(logarithm.width)
    shifters = sum(
        min(logarithm.width, logarithm.index_bits + (1 << stage)) + stage + 2 for stage in range(stages)
    )
    return Cost(shifters + 2 * stages) + costs.curve(logarithm.curve, family)


def _operand(dots: Dots, family: Family) -> Cost:
    """`kernel_parts.operand`, and the feature's number beside it."""
    width, features = dots.logarithm.width, len(dots.centre)
    tables = costs.table(Table.fixed("centres", dots.centre), family) * 2
    bits = 7 * width + 4 * dots.weighted.multiplier.log_bits + 12 * (features.bit_length() + 3)
    return _log(dots.logarithm, family) + tables + Cost(bits)


def _sweep(sweep: Sweep, value_bits: int, term: Cost, term_bits: int, family: Family) -> Cost:
    """A lane's row, its terms and their tree."""
    if sweep.clocks > 1:
        return term + costs.ram(2 << ceil_log2(sweep.features), value_bits, family) + Cost(value_bits + 2)
    return (term + Cost(2 * value_bits)) * sweep.features + Cost((sweep.features - 1) * (term_bits + 3))


def _distance(kernel: DistanceKernel, family: Family) -> Cost:
    logarithm, squarer = kernel.distance.logarithm, kernel.distance.squarer
    bits, width = squarer.product_bits, logarithm.width
    if kernel.squares:
        tables = sum((costs.table(table, family, smooth=True) for table in kernel.squares), Cost())
        return tables + _sweep(kernel.sweep, width, Cost(width + bits + 2), bits, family) + Cost(bits)
    square = Cost(5 * width + 25) + _log(logarithm, family) + costs.multiply(squarer, False, family)
    return _sweep(kernel.sweep, width, square, bits, family) + Cost(3 * bits)


def _power(kernel: PowerKernel, family: Family) -> Cost:
    power, multiplier = kernel.power, kernel.power.dots.weighted.multiplier
    term = costs.multiply(multiplier, True, family)
    cost = _sweep(kernel.sweep, multiplier.log_bits + 1, term, multiplier.product_bits + 2, family)
    cost += _log(power.logarithm, family) + (
        Cost() if power.squash is None else costs.curve(power.squash, family)
    )
    logs = (kernel.multiplier.log_bits + 3) * (1 + power.degree.bit_count())
    return cost + Cost(2 * dot_width(power.dots) + power.magnitude_bits + logs)
