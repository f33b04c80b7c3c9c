"""Choose an engine and a size: `--engine auto`, `--max-cells`, `--min-rate` and `--prune`."""

import logging
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from typing import Any

from svmgate.base.arrays import thread_count
from svmgate.base.errors import DoesNotFit
from svmgate.models.fitting.problem import Problem
from svmgate.models.model import Model
from svmgate.models.settings import Values
from svmgate.selection.candidates import Candidate, Job, candidates, jobs_for, one_thread
from svmgate.selection.goal import Design, Goal
from svmgate.synth import flow
from svmgate.synth.devices import YARDSTICK
from svmgate.synth.sizing import size_on
from svmgate.synth.verilog import core_rtl

log = logging.getLogger(__name__)

ONE_POINT = 0.01
# A ladder is left once this many sizes in a row have gained less than `GAIN`.
PATIENCE, GAIN = 3, 0.002


def choose(problem: Problem, engine: str, values: Values, goal: Goal, tame: bool = True) -> Model:
    """A model trained on all of `problem`. `notes["front"]` has the designs that it was chosen from."""
    options, problem = jobs_for(engine, values, problem.output.task), problem.tamed() if tame else problem
    if len(options) == 1 and not (goal.max_cells and problem.output.task == "classification"):
        return _named(problem, options[0], goal)
    tried = survey(problem, options, goal)
    fitting = [c for c in tried if goal.admits(c.design)]
    if goal.max_cells:
        model, ranking = _most_accurate(problem, tried, fitting, goal)
    elif fitting:
        ranking = _smallest_first(fitting)
        model = _refit(problem, ranking[0], goal)
    else:
        raise _nothing_fits([c.design for c in tried], goal)
    front = [_point(c) | {"chosen": c is ranking[0]} for c in tried]
    return model.with_notes(front=front, runner_up=_point(ranking[1]) if len(ranking) > 1 else None)


def survey(problem: Problem, options: list[Job], goal: Goal) -> list[Candidate]:
    """Every engine's designs, with the engines side by side."""
    stop = threading.Event()
    # Warning filters are shared by threads, so those that the engines set for themselves are set here too.
    quiet = warnings.catch_warnings(action="ignore", category=UserWarning)
    with quiet, one_thread(), ThreadPoolExecutor(thread_count()) as pool:
        try:
            climbs = pool.map(
                lambda job: list(takewhile(lambda _: not stop.is_set(), _climb(problem, job, goal))), options
            )
            return [candidate for climb in climbs for candidate in climb]
        finally:
            # After an error or an interrupt, the other engines end with the size that they are at.
            stop.set()


def _climb(problem: Problem, job: Job, goal: Goal) -> Iterator[Candidate]:
    """An engine's ladder, until it stops gaining or outgrows the goal."""
    log.info("Trying the %s engine", job.engine.name)
    budgeted = job
    if goal.max_cells and job.open_size == "cells":
        budgeted = job.with_settings(cells=goal.max_cells)
    record, stalls = 0.0, 0
    try:
        for candidate in candidates(problem, budgeted, goal):
            yield candidate
            stalls = 0 if candidate.merit > record + GAIN else stalls + 1
            record = max(record, candidate.merit)
            # Until a design beats guessing there is nothing to stall at.
            stalled = stalls >= PATIENCE and candidate.balanced > 1.2 / problem.classes
            if stalled or record > 1 - GAIN or not goal.admits(candidate.design):
                return
    except DoesNotFit:
        # The budget is below the engine's smallest design, which an error may have to name.
        yield next(candidates(problem, job, goal))


def _smallest_first(fitting: list[Candidate]) -> list[Candidate]:
    """Those within a point of the best, in accuracy and in balanced accuracy, by size. Then the rest."""
    best = max(fitting, key=lambda c: c.merit)
    near = [
        c for c in fitting if min(c.accuracy - best.accuracy, c.balanced - best.balanced) >= -ONE_POINT - 1e-9
    ]
    rest = [c for c in fitting if not any(c is other for other in near)]
    return sorted(near, key=lambda c: (c.design.share, -c.merit)) + sorted(rest, key=lambda c: -c.merit)


def _refit(problem: Problem, candidate: Candidate, goal: Goal, **settings: Any) -> Model:
    """The candidate's design trained on all rows, or the candidate itself if that outgrows the goal."""
    log.info("Training the chosen %s design on all rows", candidate.job.engine.name)
    job, earlier = candidate.job, candidate.design.model
    design = goal.design(job.repeating(earlier).with_settings(**settings).prepare(problem)(None))
    return design.model if goal.admits(design) else earlier


def measured_cells(model: Model) -> int:
    return flow.area(core_rtl(model), YARDSTICK)["cells"]


def _most_accurate(
    problem: Problem, tried: list[Candidate], fitting: list[Candidate], goal: Goal
) -> tuple[Model, list[Candidate]]:
    """The best design that synthesis, not the estimate, finds within the budget."""
    assert goal.max_cells
    ranking = sorted(fitting, key=lambda c: (-c.merit, c.design.share))
    for place, candidate in enumerate(ranking):
        model = _refit(problem, candidate, goal)
        budget = model.settings.get("cells")
        while budget and (cells := measured_cells(model)) > goal.max_cells:
            budget = min(budget, size_on(model).cells) * goal.max_cells // cells - 1
            try:
                model = _refit(problem, candidate, goal, cells=max(budget, 1))
            except DoesNotFit:
                break
        if measured_cells(model) <= goal.max_cells:
            return model, ranking[place:]
    raise _nothing_fits([c.design for c in tried], goal)


def _nothing_fits(tried: list[Design], goal: Goal) -> DoesNotFit:
    quick = [design for design in tried if design.rate >= (goal.min_rate or 0)]
    if not quick:
        best = max(design.rate for design in tried)
        return DoesNotFit(
            f"no design gives {goal.min_rate:g} results a second on the {goal.board.name};"
            f" the fastest gives about {best:.3g}"
        )
    if goal.max_cells and goal.max_cells < goal.board.device.cells:
        smallest = min((d.model for d in quick), key=lambda model: size_on(model).cells)
        return DoesNotFit(
            f"no design fits {goal.max_cells:,} cells;"
            f" the smallest found, with the {smallest.engine} engine, takes {measured_cells(smallest):,}"
        )
    size = min(quick, key=lambda design: design.load).size
    return DoesNotFit(
        f"no design fits the {goal.board.name};"
        f" the smallest takes about {size.cells:,} cells and {size.brams} block RAMs"
    )


def _named(problem: Problem, job: Job, goal: Goal) -> Model:
    """The engine's own best model, with fewer support vectors if it is to be pruned."""
    log.info("Training the %s engine", job.engine.name)
    fit = job.prepare(problem)
    model = fit(None)
    while goal.prune and (load := goal.design(model).load) > 1:
        vectors = int(model.machine.vector_count / max(load, 1.1))
        if vectors < problem.classes or job.engine.size != "vectors":
            raise DoesNotFit(f"no pruning makes this {job.engine.name} model fit the {goal.board.name}")
        log.info("Pruning to %s support vectors", f"{vectors:,}")
        model = fit(vectors)
    if not (goal.min_rate or goal.max_cells):
        return model
    design = goal.design(model)
    if not goal.admits(design) or (goal.max_cells and measured_cells(design.model) > goal.max_cells):
        raise _nothing_fits([design], goal)
    return design.model


def _point(candidate: Candidate) -> dict[str, Any]:
    scores = {"accuracy": candidate.accuracy, "balanced_accuracy": candidate.balanced}
    return {"engine": candidate.job.engine.name, **vars(candidate.design.size), **scores}
