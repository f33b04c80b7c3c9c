"""What a design must fit, and how a model measures up to that."""

import math
from dataclasses import dataclass

from svmgate.base.errors import BadInput
from svmgate.hdl.bridge.top import bridge_size
from svmgate.hdl.build import build_core
from svmgate.hdl.parts.costs import Estimate
from svmgate.models.model import Model
from svmgate.models.settings import MAX_LANES
from svmgate.synth.boards import BOARDS, DEFAULT_BOARD, Target
from svmgate.synth.devices import YARDSTICK
from svmgate.synth.sizing import fitted

# How far an estimate may be over what synthesis finds.
ESTIMATE_SLACK = 1.15


@dataclass(frozen=True)
class Design:
    """A model with its lanes set, and its estimated size and rate on the goal's board.

    `load` is the largest share that it takes of anything, and `share` the sum of its shares of the device.
    """

    model: Model
    size: Estimate
    rate: float
    load: float
    share: float


@dataclass(frozen=True)
class Goal:
    """See `svmgate.train`."""

    board: Target = BOARDS[DEFAULT_BOARD]
    max_cells: int | None = None
    min_rate: float | None = None
    prune: bool = False

    def __post_init__(self) -> None:
        for name, value in {"max-cells": self.max_cells, "min-rate": self.min_rate}.items():
            if value is not None and not 0 < value < math.inf:
                raise BadInput(f"{name} must be above 0; got {value}")

    def admits(self, design: Design) -> bool:
        return design.load <= 1 and design.rate >= (self.min_rate or 0)

    def design(self, model: Model) -> Design:
        """The model with the fewest lanes that give the rate, unless the user has set them.

        A front end that is too slow is unrolled.
        """
        model, device = fitted(model, self.board), self.board.device
        core, clock, least = build_core(model), device.typical_mhz * 1e6, self.min_rate or 0
        if model.front and not model.options.unroll and core.interval * least > clock:
            return self.design(model.with_options({"unroll": True}))
        clock *= core.clock_share
        if not model.options.lanes:
            lanes = min(max(math.ceil(core.interval * least / clock), 1), MAX_LANES)
            model = model.with_options({"lanes": lanes})
            core = build_core(model) if lanes > 1 else core
        size = core.estimate(device.fabric)
        # The bridge buffers the samples of signals in a block RAM.
        brams = size.brams + bool(model.front)
        loads = [(size.cells + bridge_size(core)) / device.placeable, brams / device.brams]
        if self.max_cells:
            loads.append(core.estimate(YARDSTICK.fabric).cells / (self.max_cells * ESTIMATE_SLACK))
        return Design(model, size, clock / size.interval, max(loads), device.share(vars(size)))
