"""A core's size on a device without synthesis, and the lanes that fill the device."""

from svmgate.base.errors import DoesNotFit
from svmgate.hdl.bridge.top import bridge_size
from svmgate.hdl.build import build_core
from svmgate.hdl.parts.costs import Estimate
from svmgate.models.model import Model
from svmgate.models.settings import MAX_LANES
from svmgate.synth.boards import BOARDS, DEFAULT_BOARD, Target
from svmgate.synth.devices import RESOURCES, YARDSTICK, Device

# An estimate this many times a device's capacity is beyond doubt.
HOPELESS = 1.5
# Block RAMs left for the bridge, and for an estimate that is low.
SPARE_BRAMS = 3
# Lanes are not added that would need a wider input than this.
MAX_FILLED_INPUT_BITS = 32


def size_on(model: Model, device: Device = YARDSTICK) -> Estimate:
    return build_core(model).estimate(device.fabric)


def refuse_hopeless(model: Model, device: Device) -> None:
    """Raise DoesNotFit at once for a design so far over that synthesis, which is slow, would only agree."""
    size = vars(size_on(model, device))
    if device.overflows({key: size[key] / HOPELESS for key in RESOURCES}):
        prunable = model.machine.engine.size == "vectors" and model.machine.vector_count > 0
        advice = "; training with --prune makes it fit" * (prunable and size["brams"] > device.brams)
        needs = " and ".join(device.overflows(size))
        raise DoesNotFit(f"the design does not fit the {device.name}: it needs about {needs}{advice}")


def fitted(model: Model, board: Target = BOARDS[DEFAULT_BOARD]) -> Model:
    """`fill`, for the room that the serial bridge leaves on `board`."""
    reserve = bridge_size(build_core(model)) if model.options.lanes == "fill" else 0
    return fill(model, board.device, reserve)


def fill(model: Model, device: Device, reserve: int = 0) -> Model:
    """The model with the lanes that fill `device` less `reserve` cells, if it has `lanes=fill`."""
    if model.options.lanes != "fill":
        return model
    plain, unrolled = (model.with_options({"lanes": 1} | more) for more in ({}, {"unroll": True}))
    gains = build_core(unrolled).interval < build_core(plain).interval and _room(unrolled, device, reserve)
    filled = [_add_lanes(choice, device, reserve) for choice in [plain, unrolled][: 1 + gains]]
    return min(filled, key=lambda choice: build_core(choice).interval)


def _room(model: Model, device: Device, reserve: int) -> bool:
    size = size_on(model, device)
    return size.cells + reserve <= device.fillable and size.brams <= device.brams - SPARE_BRAMS


def _add_lanes(model: Model, device: Device, reserve: int) -> Model:
    core = build_core(model)
    widest = max(core.packing.bits, MAX_FILLED_INPUT_BITS)
    for lanes in range(2, MAX_LANES + 1):
        wider = model.with_options({"lanes": lanes})
        before, core = core.interval, build_core(wider)
        # A lane must bring at least half of its share of the rate.
        gains = core.interval <= before * (lanes - 1) / (lanes - 0.5)
        if not gains or not _room(wider, device, reserve) or core.packing.bits > widest:
            break
        model = wider
    return model
