"""Designs that might be chosen: each engine's sizes, scored on validation rows."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from svmgate.base.arrays import thread_count
from svmgate.base.errors import BadInput
from svmgate.models.engine import Engine, engines, find_engine
from svmgate.models.fitting.precision import recalls
from svmgate.models.fitting.problem import Problem
from svmgate.models.model import Model
from svmgate.models.settings import CoreOptions, Values, check_keys, keys, parse
from svmgate.selection.goal import Design, Goal

PRECISION = ("fraction_bits", "product_bits")


@dataclass(frozen=True)
class Job:
    """An engine with the user's settings for it and for its core."""

    engine: Engine
    settings: dict[str, Any]
    options: dict[str, Any]

    @property
    def open_size(self) -> str | None:
        """The setting that gives this engine's models their size, unless the user has set it."""
        return None if self.engine.size in self.settings else self.engine.size

    def with_settings(self, **settings: Any) -> Job:
        return replace(self, settings=self.settings | settings)

    def repeating(self, model: Model) -> Job:
        """The job that trains the like of `model` on other rows, with its precision measured anew."""
        return self.with_settings(**{k: v for k, v in model.settings.items() if k not in PRECISION})

    def prepare(self, problem: Problem) -> Callable[[int | None], Model]:
        """Do the work that all sizes share. The result trains a size, or with None the one set or chosen."""
        settings = parse(self.engine.settings_type, self.settings)
        with one_thread():
            trainer = self.engine.trainer(problem, settings)

        def fit(size: int | None) -> Model:
            size = vars(settings).get(self.engine.size) if size is None else size
            with one_thread():
                return trainer.fit(size).with_options(self.options)

        return fit

    def ladder(self, problem: Problem) -> Iterator[Model]:
        for model in self.engine.trainer(problem, parse(self.engine.settings_type, self.settings)).ladder():
            yield model.with_options(self.options)


def jobs_for(engine: str, values: Values, task: str) -> list[Job]:
    """The engines to try: the one named, or all that know every setting given."""
    options = {key: value for key, value in values.items() if key in keys(CoreOptions)}
    settings = {key: value for key, value in values.items() if key not in options}
    reload = parse(CoreOptions, options).reload
    able = list(engines()) if engine == "auto" else [find_engine(engine)]
    check_keys(values, [key for one in able for key in keys(one.settings_type)] + keys(CoreOptions))
    demands: dict[str, Callable[[Engine], object]] = {
        f"the task {task}": lambda one: task in one.tasks,
        "reload=true": lambda one: one.reloading or not reload,
        f"the settings {', '.join(settings)} together": lambda one: (
            settings.keys() <= {*keys(one.settings_type)}
        ),
    }
    for demand, meets in demands.items():
        if not (able := list(filter(meets, able))):
            raise BadInput(f"{'no engine takes' if engine == 'auto' else f'{engine} does not take'} {demand}")
    if task != "classification":
        # Candidates are ranked by their accuracy, so another task goes to the first engine that takes it.
        able = able[:1]
    for one in able:
        parse(one.settings_type, settings)
    return [
        Job(one, dict(one.reloading(settings)) if reload and one.reloading else settings, options)
        for one in able
    ]


@dataclass(frozen=True)
class Candidate:
    """A model trained without some rows, and how it does on those."""

    job: Job
    design: Design
    accuracy: float
    balanced: float

    @property
    def merit(self) -> float:
        return (self.accuracy + self.balanced) / 2


def candidates(problem: Problem, job: Job, goal: Goal) -> Iterator[Candidate]:
    """The engine's ladder of sizes, each trained only when it is asked for."""
    folds = problem.folds()
    expected = np.concatenate([problem.y[valid] for _, valid in folds])
    ladders = [job.ladder(problem.take(fit)) for fit, _ in folds]
    models: list[Model] = []
    while True:
        with ThreadPoolExecutor(thread_count()) as pool:
            rung = list(pool.map(_next_rung, ladders))
        if not (grown := [model for model in rung if model]):
            return
        # A fold whose ladder has ended stays on its largest model.
        models = [new or old for new, old in zip(rung, models or grown, strict=True)]
        rows = [problem.table.take(valid) for _, valid in folds]
        got = np.concatenate([model.answers(valid) for model, valid in zip(models, rows, strict=True)])
        accuracy, balanced = float(np.mean(got == expected)), float(recalls(expected, got).mean())
        yield Candidate(job, goal.design(grown[0]), accuracy, balanced)


def _next_rung(ladder: Iterator[Model]) -> Model | None:
    with one_thread("openmp"):
        return next(ladder, None)


def one_thread(library: str | None = None) -> AbstractContextManager[object]:
    """Hold BLAS and OpenMP to one thread: on small problems their pools cost far more than they give.

    It also keeps results from depending on the machine's cores. OpenMP's limit is each thread's own.
    """
    return _pools().limit(limits=1, user_api=library)


@cache
def _pools() -> ThreadpoolController:
    # The controller sees only the libraries that are loaded.
    import sklearn.svm  # noqa: F401

    return ThreadpoolController()
