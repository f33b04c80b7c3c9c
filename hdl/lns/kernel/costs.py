"""What the parts of an `lns` kernel machine cost, counted as in `svmgate.hdl.parts.costs`."""

from amaranth.utils import ceil_log2

from svmgate.hdl.kernel_machine.core import ExpansionCore
from svmgate.hdl.lns.kernel.distance import DistanceKernel
from svmgate.hdl.lns.kernel.parts import dot_width
from svmgate.hdl.lns.kernel.power import Logarithms, PowerKernel
from svmgate.hdl.lns.kernel.projection import Projection
from svmgate.hdl.lns.kernel.sweep import Sweep
from svmgate.hdl.lns.logarithm import log_below_top_cost
from svmgate.hdl.parts import costs
from svmgate.hdl.parts.costs import Cost, Fabric
from svmgate.hdl.parts.tables import Lookup
from svmgate.models.lns.kernel.parts import Dots


def parts(core: ExpansionCore, fabric: Fabric) -> tuple[Cost, Cost, Cost]:
    """The encoder, what the lanes share of the kernel, and one lane's part of it."""
    encoder, kernel, own = core.encoder, core.kernel, Cost()
    if isinstance(encoder, Logarithms | Projection):
        own = _operand(encoder.dots, fabric)
    if isinstance(encoder, Projection):
        dots = encoder.dots
        own += costs.table(encoder.loadings, fabric) + costs.table(encoder.offsets, fabric)
        own += costs.ram(len(dots.centre), core.fields.width, fabric)
        own += costs.multiply(dots.weighted.multiplier, True, fabric)
        own += Cost(2 * dot_width(dots) + 3 * encoder.loadings.width + 24 * encoder.row_clocks.bit_length())
    if isinstance(kernel, DistanceKernel):
        side, lane = kernel.weights, _distance(kernel, fabric)
    else:
        assert isinstance(kernel, PowerKernel)
        side, lane = kernel.offsets, _power(kernel, fabric)
    vectors = kernel.sweep.vectors
    shared = costs.stream(vectors, fabric) + Cost(2 * vectors.width + 4 * vectors.depth.bit_length())
    if isinstance(kernel, PowerKernel) or kernel.sweep.per_clock == 1:
        shared += costs.table(side, fabric) + Cost(2 * side.width + 16 * side.depth.bit_length() + 130)
    return own, shared, lane


def _operand(dots: Dots, fabric: Fabric) -> Cost:
    """`parts.operand`, and the feature's number beside it."""
    width, features = dots.logarithm.width, len(dots.centre)
    tables = costs.table(Lookup.fixed("centres", dots.centre), fabric) * 2
    bits = 7 * width + 4 * dots.weighted.multiplier.log_bits + 12 * (features.bit_length() + 3)
    return log_below_top_cost(dots.logarithm, fabric) + tables + Cost(bits)


def _sweep(sweep: Sweep, value_bits: int, term: Cost, term_bits: int, fabric: Fabric) -> Cost:
    """A lane's row, its terms and their tree."""
    if sweep.clocks > 1:
        return term + costs.ram(2 << ceil_log2(sweep.features), value_bits, fabric) + Cost(value_bits + 2)
    return (term + Cost(2 * value_bits)) * sweep.features + Cost((sweep.features - 1) * (term_bits + 3))


def _distance(kernel: DistanceKernel, fabric: Fabric) -> Cost:
    logarithm, squarer = kernel.distance.logarithm, kernel.distance.squarer
    bits, width = squarer.product_bits, logarithm.width
    if kernel.squares:
        tables = sum((costs.table(table, fabric, smooth=True) for table in kernel.squares), Cost())
        return tables + _sweep(kernel.sweep, width, Cost(width + bits + 2), bits, fabric) + Cost(bits)
    square = log_below_top_cost(logarithm, fabric) + costs.multiply(squarer, False, fabric) + 5 * width + 25
    return _sweep(kernel.sweep, width, square, bits, fabric) + Cost(3 * bits)


def _power(kernel: PowerKernel, fabric: Fabric) -> Cost:
    power, multiplier = kernel.power, kernel.power.dots.weighted.multiplier
    term = costs.multiply(multiplier, True, fabric)
    cost = _sweep(kernel.sweep, multiplier.log_bits + 1, term, multiplier.product_bits + 2, fabric)
    cost += log_below_top_cost(power.logarithm, fabric)
    cost += 0 if power.squash is None else costs.curve(power.squash, fabric)
    logs = (kernel.multiplier.log_bits + 3) * (1 + power.degree.bit_count())
    return cost + Cost(2 * dot_width(power.dots) + power.magnitude_bits + logs)
