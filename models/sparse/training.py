"""Train a sparse machine: a teacher labels made-up rows, and a network of LUTs is annealed on them."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

import msgspec

from svmgate.base.arrays import Ints, thread_count
from svmgate.base.errors import DoesNotFit
from svmgate.models.fitting.problem import Problem
from svmgate.models.fitting.teachers import TeacherKind, fit_teacher
from svmgate.models.machine import Reference
from svmgate.models.model import Model
from svmgate.models.reference import KernelReference
from svmgate.models.sparse.lessons import Teacher, make_lessons
from svmgate.models.sparse.student import Student
from svmgate.models.sparse.translate import constant_machine
from svmgate.models.table import Table

log = logging.getLogger(__name__)

LADDER = (8, 12, 16, 22, 30, 40, 55, 72, 95, 125, 165, 220, 290, 380, 500, 660, 900, 1200, 1600, 2200, 3000)
# No network is trained for more cells than this, whatever the budget: the iCE40 HX8K has as many.
MAX_CELLS = 7680
# Networks annealed side by side, of which the best is kept. Fixed, so that threads change no result.
CHAINS = 2
# With no budget given, a network stops growing when two more rungs mend less than this share of rows.
WORTHWHILE = 0.005
DEFAULT_LIMIT = 1200


@dataclass(frozen=True)
class Settings:
    """`cells` is the most iCE40 cells for the whole core. `effort` multiplies the annealing's length."""

    cells: Annotated[int, msgspec.Meta(ge=1)] | None = None
    teacher: TeacherKind | None = None
    effort: Annotated[float, msgspec.Meta(ge=0.01, le=100)] = 1.0


def fit(problem: Problem, settings: Settings, teacher: Teacher | None = None) -> Model:
    """The most accurate machine found within `settings.cells`, or else of a size where gains stall.

    `teacher` gives a class index for each row of a table like the problem's. Without it one is trained.
    """
    return Trainer(problem, settings, teacher).fit(settings.cells)


class Trainer:
    """One teacher and its lessons, from which models of any size are made."""

    def __init__(self, problem: Problem, settings: Settings, teacher: Teacher | None = None) -> None:
        smallest = constant_machine(problem.classes, 0).cells
        if settings.cells and settings.cells < smallest:
            raise DoesNotFit(f"no sparse core fits {settings.cells} cells; the smallest takes {smallest}")
        self.problem, self.settings, self.schema = problem, settings, problem.schema()
        self.reference: Reference | None = None
        self.merit = 1.0
        if teacher is None:
            log.info("Training the teacher")
            self.reference, self.merit = fit_teacher(problem, self.schema, settings.teacher)
        self.lessons = make_lessons(problem, self.schema, teacher or self._ask_reference)

    def ladder(self) -> Iterator[Model]:
        """A model for each budget of `LADDER`, or for the one set, annealed for less long than by `fit`."""
        for cells, student in self.climb((self.settings.cells,) if self.settings.cells else LADDER):
            yield self.model(student, cells)

    def fit(self, cells: int | None) -> Model:
        cells = cells or self.sensible_size()
        log.info("Annealing a network of up to %s cells", f"{cells:,}")
        size = min(cells, MAX_CELLS)
        moves = round(self.settings.effort * min(6000 + 160 * size, 55_000 + 12 * size))

        def anneal(chain: int) -> Student:
            student = Student(self.lessons, [self.problem.seed, chain])
            student.study(size, moves, last_window=min(24_000 + 120 * size, 120_000))
            return student

        with ThreadPoolExecutor(thread_count()) as pool:
            return self.model(min(pool.map(anneal, range(CHAINS)), key=lambda student: student.error), cells)

    def climb(self, budgets: tuple[int, ...]) -> Iterator[tuple[int, Student]]:
        """One student, after a short annealing for each budget in turn."""
        student, before = Student(self.lessons, [self.problem.seed, CHAINS]), 0
        for cells in budgets:
            size = min(cells, MAX_CELLS)
            moves = min(500 + 25 * size + 60 * (size - before), 10_000 + 3 * size + 10 * (size - before))
            student.study(size, round(self.settings.effort * moves), min(12_000 + 60 * size, 64_000))
            yield cells, student
            before = size

    def sensible_size(self) -> int:
        # There is no use in copying a teacher much more closely than it is right.
        worthwhile = max(WORTHWHILE, (1 - self.merit) / 10)
        errors: dict[int, float] = {}
        for cells, student in self.climb(LADDER):
            errors[cells] = student.error
            # Below a few cells a class, a network can stall without being near its best.
            stalled = len(errors) > 2 and list(errors.values())[-3] - student.error < worthwhile
            if cells >= DEFAULT_LIMIT or (stalled and cells > 16 * self.problem.classes):
                break
        return next(cells for cells, error in errors.items() if error < min(errors.values()) + worthwhile / 2)

    def model(self, student: Student, cells: int) -> Model:
        kind = self.reference and ("svm" if isinstance(self.reference, KernelReference) else "forest")
        return Model(
            self.schema,
            student.machine,
            self.problem.output,
            self.reference,
            settings=vars(self.settings) | {"cells": cells, "teacher": kind},
            notes={"vectors": len(student.machine.votes)},
        )

    def _ask_reference(self, table: Table) -> Ints:
        assert self.reference
        return self.reference.predict(self.schema.real(table))
