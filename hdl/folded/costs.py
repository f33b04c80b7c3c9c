from typing import Any

from svmgate.hdl.parts import costs
from svmgate.hdl.parts.costs import Cost, Estimate, Fabric


def estimate_core(core: Any, fabric: Fabric) -> Estimate:
    machine, layout = core.machine, core.layout
    cost = costs.blocks(len(layout.values), machine.value_bits, fabric) + costs.blocks(
        len(layout.weights), machine.weight_bits, fabric
    )
    cost += Cost(170) + (
        Cost(dsps=1) if fabric.multipliers else Cost(3 * machine.value_bits * machine.weight_bits)
    )
    return cost.estimate(fabric, core.interval)
