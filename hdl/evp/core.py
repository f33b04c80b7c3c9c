"""The `evp` core: the selector in front of the Bitvector Machine's scan."""

from dataclasses import replace

from amaranth.hdl import Value

from svmgate.hdl.core import Estimate, Family, unbuilt
from svmgate.hdl.evp.encoder import Selector, planes
from svmgate.hdl.kernel_machine.core import ExpansionCore
from svmgate.hdl.kernel_machine.scan import Scan, distance
from svmgate.hdl.kernel_machine.schedule import Schedule
from svmgate.hdl.parts import costs
from svmgate.hdl.parts.fields import Fields
from svmgate.hdl.parts.pipeline import Pipeline, wire
from svmgate.hdl.parts.tables import Tables
from svmgate.models.evp.machine import EvpMachine
from svmgate.models.model import Model
from svmgate.models.packing import Packing


def _measure(pipe: Pipeline, a: Value, b: Value) -> Value:
    # Amaranth copies an expression for each slice of it, so a long one is named before it is cut into bits.
    vector = planes(wire(pipe.m, b, "vector"))
    return distance(pipe, wire(pipe.m, planes(a), "row_planes"), wire(pipe.m, vector, "vector_planes"), True)


def build(model: Model) -> ExpansionCore:
    assert isinstance(model.machine, EvpMachine)
    encoder, svm = model.machine.encoder, model.machine.svm
    tables, schedule = Tables(False), Schedule(svm.weighted, replace(model.options, reload=False))
    selector = Selector(encoder, model.schema.widths, schedule.clocks / schedule.lanes)
    stored = (svm.vectors.rows < 0) + 2 * (svm.vectors.rows != 0)
    scan = Scan(svm.table, schedule, tables, stored, 2, encoder.dimensions, _measure)
    return ExpansionCore(
        Fields(Packing(model.schema), tables), selector, scan, schedule, tables, selector.row_clocks
    )


def estimate(model: Model, family: Family) -> Estimate:
    core = unbuilt(build(model))
    selector, scan = core.encoder, core.kernel
    assert isinstance(selector, Selector) and isinstance(scan, Scan)
    own = selector.cost(family)
    return costs.expansion_core(core, family, own, costs.stream(scan.vectors, family), scan.lane_cost(family))
