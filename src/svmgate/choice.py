"""Choose an engine and a size: `--engine auto`, `--max-cells`, `--min-rate` and `--prune`."""

import logging
import math
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from svmgate.candidates import Candidate, Request, candidates, one_thread, requests
from svmgate.hardware import size_on
from svmgate.hdl.bridge import bridge_size
from svmgate.hdl.core import outline
from svmgate.models import registry
from svmgate.models.arrays import thread_count
from svmgate.models.errors import BadInput, DoesNotFit
from svmgate.models.model import Model
from svmgate.models.problem import Problem
from svmgate.models.settings import MAX_LANES, Values, keys
from svmgate.synth import flow
from svmgate.synth.boards import find_board
from svmgate.synth.devices import DEVICES, Device
from svmgate.synth.verilog import core_rtl

log = logging.getLogger(__name__)

ONE_POINT = 0.01
# A ladder is left once this many sizes in a row have gained less than `GAIN`.
PATIENCE, GAIN = 3, 0.002
# How far an estimate may be over what synthesis finds.
ESTIMATE_SLACK = 1.15


@dataclass(frozen=True)
class Goal:
    """What the design must fit."""

    board: str
    max_cells: int | None = None
    min_rate: float | None = None
    prune: bool = False

    def __post_init__(self) -> None:
        find_board(self.board)
        for name, value in {"max-cells": self.max_cells, "min-rate": self.min_rate}.items():
            if value is not None and not 0 < value < math.inf:
                raise BadInput(f"{name} must be above 0; got {value}")

    @property
    def device(self) -> Device:
        return DEVICES[find_board(self.board).device]

    def with_lanes(self, model: Model) -> Model:
        """The model with the fewest lanes that give the rate, unless the user has set them."""
        if model.options.lanes:
            return model
        lanes, wanted = 1, self.device.typical_mhz * 1e6 / self.min_rate if self.min_rate else math.inf
        if (interval := size_on(model, self.device).interval) > wanted:
            lanes = min(math.ceil(interval / wanted), MAX_LANES)
        return model.with_options({"lanes": lanes})

    def too_slow(self, model: Model) -> bool:
        return self.device.typical_mhz * 1e6 / size_on(model, self.device).interval < (self.min_rate or 0)

    def load(self, model: Model) -> float:
        """The largest share that the design takes of anything: over 1, it does not fit."""
        size, device = size_on(model, self.device), self.device
        shares = [(size.cells + bridge_size(outline(model))) / device.placeable, size.brams / device.brams]
        if self.max_cells:
            shares.append(size_on(model, DEVICES["hx8k"]).cells / (self.max_cells * ESTIMATE_SLACK))
        return max(shares)

    def share(self, model: Model) -> float:
        return self.device.share(vars(size_on(model, self.device)))


def choose(problem: Problem, engine: str, values: Values, goal: Goal) -> Model:
    """A model trained on all of `problem`. `notes["front"]` has the designs that it was chosen from."""
    options = requests(engine, values, problem.output.task)
    if len(options) == 1 and not (goal.max_cells and problem.output.task == "classification"):
        return _named(problem, options[0], goal)
    tried = survey(problem, options, goal)
    fitting = [c for c in tried if goal.load(c.model) <= 1 and not goal.too_slow(c.model)]
    if goal.max_cells:
        model, ranking = _most_accurate(problem, tried, fitting, goal)
    elif fitting:
        ranking = _smallest_first(fitting, goal)
        model = _refit(problem, ranking[0], goal)
    else:
        raise _nothing_fits(tried, goal)
    front = [_point(c, goal) | {"chosen": c is ranking[0]} for c in tried]
    return model.with_notes(front=front, runner_up=_point(ranking[1], goal) if len(ranking) > 1 else None)


def survey(problem: Problem, options: list[Request], goal: Goal) -> list[Candidate]:
    """Every engine's designs, with the engines side by side."""
    stop = threading.Event()
    # Warning filters are shared by threads, so those that the engines set for themselves are set here too.
    quiet = warnings.catch_warnings(action="ignore", category=UserWarning)
    with quiet, one_thread(), ThreadPoolExecutor(thread_count()) as pool:
        try:
            climbs = pool.map(
                lambda request: list(takewhile(lambda _: not stop.is_set(), _climb(problem, request, goal))),
                options,
            )
            return [candidate for climb in climbs for candidate in climb]
        finally:
            # After an error or an interrupt, the other engines end with the size that they are at.
            stop.set()


def _climb(problem: Problem, request: Request, goal: Goal) -> Iterator[Candidate]:
    """An engine's ladder, until it stops gaining or outgrows the goal."""
    log.info("Trying the %s engine", request.engine)
    budgeted = request
    if goal.max_cells and _has_budget(request):
        budgeted = replace(request, settings=request.settings | {"cells": goal.max_cells})
    record, stalls = 0.0, 0
    try:
        for candidate in candidates(problem, budgeted):
            candidate = replace(candidate, model=goal.with_lanes(candidate.model))
            yield candidate
            stalls = 0 if candidate.merit > record + GAIN else stalls + 1
            record = max(record, candidate.merit)
            # Until a design beats guessing there is nothing to stall at.
            stalled = stalls >= PATIENCE and candidate.balanced > 1.2 / problem.classes
            if (
                stalled
                or record > 1 - GAIN
                or goal.load(candidate.model) > 1
                or goal.too_slow(candidate.model)
            ):
                return
    except DoesNotFit:
        # The budget is below the engine's smallest design, which an error may have to name.
        yield next(candidates(problem, request))


def _has_budget(request: Request) -> bool:
    """Whether the engine can train to a number of cells, and the user has not named one."""
    return "cells" in keys(registry.engine(request.engine).Settings) and "cells" not in request.settings


def _smallest_first(fitting: list[Candidate], goal: Goal) -> list[Candidate]:
    """Those within a point of the best, in accuracy and in balanced accuracy, by size. Then the rest."""
    best = max(fitting, key=lambda c: c.merit)
    near = [
        c for c in fitting if min(c.accuracy - best.accuracy, c.balanced - best.balanced) >= -ONE_POINT - 1e-9
    ]
    rest = [c for c in fitting if not any(c is other for other in near)]
    return sorted(near, key=lambda c: (goal.share(c.model), -c.merit)) + sorted(rest, key=lambda c: -c.merit)


def _refit(problem: Problem, candidate: Candidate, goal: Goal, **settings: Any) -> Model:
    """The candidate's design trained on all rows, or the candidate itself if that outgrows the goal."""
    log.info("Training the chosen %s design on all rows", candidate.request.engine)
    request = candidate.request
    model = goal.with_lanes(request.fit(problem, request.repeat(candidate.model) | settings))
    return model if goal.load(model) <= 1 and not goal.too_slow(model) else candidate.model


def _cells(model: Model) -> int:
    return flow.area(core_rtl(model), DEVICES["hx8k"])["cells"]


def _most_accurate(
    problem: Problem, tried: list[Candidate], fitting: list[Candidate], goal: Goal
) -> tuple[Model, list[Candidate]]:
    """The best design that synthesis, not the estimate, finds within the budget."""
    assert goal.max_cells
    ranking = sorted(fitting, key=lambda c: (-c.merit, goal.share(c.model)))
    for place, candidate in enumerate(ranking):
        model = _refit(problem, candidate, goal)
        budget = model.settings.get("cells")
        while budget and (cells := _cells(model)) > goal.max_cells:
            budget = min(budget, size_on(model, DEVICES["hx8k"]).cells) * goal.max_cells // cells - 1
            try:
                model = _refit(problem, candidate, goal, cells=max(budget, 1))
            except DoesNotFit:
                break
        if _cells(model) <= goal.max_cells:
            return model, ranking[place:]
    raise _nothing_fits(tried, goal)


def _nothing_fits(tried: list[Candidate], goal: Goal) -> DoesNotFit:
    quick = [c.model for c in tried if not goal.too_slow(c.model)]
    if not quick:
        best = goal.device.typical_mhz * 1e6 / min(size_on(c.model, goal.device).interval for c in tried)
        return DoesNotFit(
            f"no design gives {goal.min_rate:g} results a second on the {goal.board};"
            f" the fastest gives about {best:.3g}"
        )
    if goal.max_cells and goal.max_cells < goal.device.cells:
        smallest = min(quick, key=lambda model: size_on(model, DEVICES["hx8k"]).cells)
        return DoesNotFit(
            f"no design fits {goal.max_cells:,} cells;"
            f" the smallest found, with the {smallest.engine} engine, takes {_cells(smallest):,}"
        )
    size = size_on(min(quick, key=goal.load), goal.device)
    return DoesNotFit(
        f"no design fits the {goal.board};"
        f" the smallest takes about {size.cells:,} cells and {size.brams} block RAMs"
    )


def _named(problem: Problem, request: Request, goal: Goal) -> Model:
    """The engine's own best model, with fewer support vectors if it is to be pruned."""
    log.info("Training the %s engine", request.engine)
    whole = model = request.fit(problem)
    if goal.min_rate or goal.max_cells:
        model = goal.with_lanes(model)
    while goal.prune and (load := goal.load(goal.with_lanes(model))) > 1:
        vectors = int(model.notes.get("vectors", 0) / max(load, 1.1))
        if vectors < problem.classes:
            raise DoesNotFit(f"no pruning makes this {request.engine} model fit the {goal.board}")
        log.info("Pruning to %s support vectors", f"{vectors:,}")
        model = request.fit(problem, request.repeat(whole) | {"vectors": vectors})
    if goal.min_rate or goal.max_cells:
        model = goal.with_lanes(model)
        if (
            goal.too_slow(model)
            or goal.load(model) > 1
            or (goal.max_cells and _cells(model) > goal.max_cells)
        ):
            raise _nothing_fits([Candidate(request, model, 0.0, 0.0)], goal)
    return model


def _point(candidate: Candidate, goal: Goal) -> dict[str, Any]:
    size = size_on(candidate.model, goal.device)
    return {
        "engine": candidate.model.engine,
        **vars(size),
        "accuracy": candidate.accuracy,
        "balanced_accuracy": candidate.balanced,
    }
