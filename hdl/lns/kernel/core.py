"""The core of an `lns` kernel machine."""

from svmgate.hdl.core import Estimate, Family, unbuilt
from svmgate.hdl.kernel_machine.core import ExpansionCore
from svmgate.hdl.kernel_machine.schedule import Schedule
from svmgate.hdl.lns.kernel import costs as kernel_costs
from svmgate.hdl.lns.kernel.distance import DistanceKernel, Levels
from svmgate.hdl.lns.kernel.power import Logarithms, PowerKernel
from svmgate.hdl.lns.kernel.projection import Projection
from svmgate.hdl.parts import costs
from svmgate.hdl.parts.fields import Fields, serial_packing
from svmgate.hdl.parts.tables import Tables
from svmgate.models.errors import BadInput
from svmgate.models.lns.kernel import KernelMachine
from svmgate.models.model import Model


def build(model: Model) -> ExpansionCore:
    """A support vector takes `max(features, classes - 1)` clocks, or unrolled as few as one."""
    machine, options = model.machine, model.options
    assert isinstance(machine, KernelMachine)
    distance, power = machine.distance, machine.power
    if options.reload and (distance is None or distance.projection is not None):
        raise BadInput("of the lns engine's kernel machines, only RBF without PCA can be reloadable")
    tables = Tables(options.reload, engine="lns kernel")
    fields = Fields(serial_packing(model), tables)
    # Unrolled, each feature's scale is part of its logic, which a reloadable core cannot change.
    unrolled = options.unroll and not options.reload
    features = len(model.schema.features) if distance is None else len(distance.weights)
    schedule = Schedule(machine.weighted, options, 1 if unrolled else features)
    if distance is None:
        assert power is not None
        return ExpansionCore(
            fields, Logarithms(power.dots), PowerKernel(power, schedule, tables), schedule, tables
        )
    kernel = DistanceKernel(distance, schedule, tables)
    if distance.projection is None:
        return ExpansionCore(
            fields, Levels(distance.logarithm.width - distance.shift), kernel, schedule, tables
        )
    encoder = Projection(distance.projection, -distance.shift)
    return ExpansionCore(fields, encoder, kernel, schedule, tables, encoder.row_clocks)


def estimate(model: Model, family: Family) -> Estimate:
    core = unbuilt(build(model))
    return costs.expansion_core(core, family, *kernel_costs.parts(core, family))
