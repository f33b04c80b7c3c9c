"""The core of an `lns` kernel machine. A lane takes one feature of one support vector a clock."""

from svmgate.hdl import costs
from svmgate.hdl.core import Estimate, Family
from svmgate.hdl.expansion import ExpansionCore
from svmgate.hdl.fields import Fields, serial_packing
from svmgate.hdl.kernel_distance import DistanceKernel
from svmgate.hdl.kernel_power import PowerKernel
from svmgate.hdl.schedule import Schedule
from svmgate.hdl.tables import Tables
from svmgate.models.errors import BadInput
from svmgate.models.lns.kernel import KernelMachine
from svmgate.models.model import Model


def build(model: Model) -> ExpansionCore:
    """A pass takes about `support vectors * max(features, classes - 1)` clocks."""
    machine, tables = model.machine, Tables(model.options.reload, engine="lns kernel")
    assert isinstance(machine, KernelMachine)
    distance, power = machine.distance, machine.power
    if tables.writable and (distance is None or distance.projection is not None):
        raise BadInput("of the lns engine's kernel machines, only RBF without PCA can be reloadable")
    fields = Fields(serial_packing(model), tables)
    kernel: DistanceKernel | PowerKernel
    if distance is not None:
        schedule = Schedule(machine.weighted, model.options, len(distance.weights))
        kernel = DistanceKernel(distance, schedule, tables)
    else:
        assert power is not None
        schedule = Schedule(machine.weighted, model.options, len(power.dots.centre))
        kernel = PowerKernel(power, schedule)
    return ExpansionCore(fields, kernel.encode, kernel, schedule, tables, kernel.row_clocks)


def estimate(model: Model, family: Family) -> Estimate:
    return costs.measure(build(model), family)
