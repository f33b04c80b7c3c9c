"""The core of an `lns` kernel machine."""

from svmgate.base.errors import BadInput
from svmgate.hdl.kernel_machine.core import Encoder, ExpansionCore
from svmgate.hdl.kernel_machine.costs import estimate_machine
from svmgate.hdl.kernel_machine.schedule import Schedule
from svmgate.hdl.kernel_machine.stations import Kernel
from svmgate.hdl.lns.kernel import costs
from svmgate.hdl.lns.kernel.distance import DistanceKernel, Levels
from svmgate.hdl.lns.kernel.power import Logarithms, PowerKernel
from svmgate.hdl.lns.kernel.projection import Projection
from svmgate.hdl.parts.costs import Estimate, Fabric
from svmgate.hdl.parts.fields import Fields, serial_packing
from svmgate.hdl.parts.tables import Tables
from svmgate.models.lns.kernel.machine import KernelMachine
from svmgate.models.model import Model


class KernelCore(ExpansionCore):
    """A support vector takes `max(features, classes - 1)` clocks, or unrolled as few as one."""

    def __init__(self, model: Model) -> None:
        machine, options = model.machine, model.options
        assert isinstance(machine, KernelMachine)
        distance, power = machine.distance, machine.power
        if options.reload and (distance is None or distance.projection is not None):
            raise BadInput("of the lns engine's kernel machines, only RBF without PCA can be reloadable")
        tables = Tables(options.reload)
        fields = Fields(serial_packing(model), tables)
        # Unrolled, each feature's scale is part of its logic, which a reloadable core cannot change.
        unrolled = options.unroll and not options.reload
        features = len(model.schema.features) if distance is None else len(distance.weights)
        schedule = Schedule(machine.weighted, options, 1 if unrolled else features)
        encoder: Encoder
        kernel: Kernel
        if distance is None:
            assert power is not None
            encoder, kernel = Logarithms(power.dots), PowerKernel(power, schedule, tables)
        else:
            kernel = DistanceKernel(distance, schedule, tables)
            dots, shift = distance.projection, distance.shift
            encoder = Projection(dots, -shift) if dots else Levels(distance.logarithm.width - shift)
        super().__init__(fields, encoder, kernel, schedule, tables, getattr(encoder, "row_clocks", 0))

    def estimate(self, fabric: Fabric) -> Estimate:
        return estimate_machine(self, fabric, *costs.parts(self, fabric))
