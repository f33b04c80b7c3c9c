"""The one model type: a schema, a machine of integer tables, and what its answers mean."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from svmgate.models import storage
from svmgate.models.arrays import CHUNK_CELLS, Array, Floats, Ints, in_parts, map_rows
from svmgate.models.engine import Engine, Task, engines
from svmgate.models.errors import BadInput
from svmgate.models.expansion import Rule, decide
from svmgate.models.files import PathLike
from svmgate.models.schema import Schema
from svmgate.models.settings import CoreOptions, Values, parse

Label = bool | int | float | str


class Machine:
    """An engine's integer tables and their golden model. Subclasses are frozen dataclasses.

    `kind` is its key among the `engine`'s machines.
    Tables are stored as the core reads them, and those that it could not hold cannot be constructed.
    """

    kind: ClassVar[str]
    engine: ClassVar[Engine]

    def scores(self, levels: Ints) -> Ints:
        """Rows by the integers that the core decides on."""
        raise NotImplementedError

    @property
    def rule(self) -> Rule:
        return "argmax"

    def decide(self, scores: Ints) -> Ints:
        """For each row of scores, a class index, an integer value, or several ids."""
        return decide(scores, self.rule)

    @property
    def row_values(self) -> int:
        """About how many values `scores` holds for each row."""
        return 1

    @property
    def vector_count(self) -> int:
        """The support vectors, or other items, that a core goes through for each row."""
        return 0

    def predict(self, levels: Ints) -> Ints:
        """What the core answers for each row."""
        return in_parts(lambda part: self.decide(self.scores(part)), levels, self.row_values)

    def check(self, widths: Ints) -> None:
        """Raise ValueError unless the core can take fields of these widths."""

    def support_rows(self) -> Array | None:
        """Unrounded levels at the support vectors, if it has any."""
        return None

    @staticmethod
    def upgrade(version: int, fields: dict[str, Any], tensors: dict[str, Array]) -> None:
        """Bring the stored `fields` of a file of this format `version` up to date, in place."""


class Reference:
    """The floating-point model that a machine approximates. Subclasses are frozen dataclasses."""

    kind: ClassVar[str]

    def predict(self, real: Floats) -> Array:
        """A class index, or a value in the user's units, for each row of unrounded levels."""
        raise NotImplementedError

    def support_rows(self) -> Array | None:
        """Unrounded levels at the support vectors, if it has any."""
        return None


@dataclass(frozen=True)
class Output:
    """What a core's answer means: an index into `labels`, or the value `offset + step * answer`."""

    task: Task = "classification"
    labels: tuple[Label, ...] = ()
    offset: float = 0.0
    step: float = 1.0
    column: str | None = None

    @cached_property
    def _labels(self) -> Array:
        return np.array(self.labels)

    def decode(self, answers: Array) -> Array:
        """The user's labels or values for a core's answers."""
        if self.task == "regression":
            return self.offset + self.step * answers
        return self._labels[answers] if self.labels else answers


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A frozen classifier. `predict` and the generated core read the same tables.

    `settings` are the engine's settings as training resolved them. `notes` holds JSON values that
    describe the model, such as its scores; they never affect an answer.
    """

    schema: Schema
    machine: Machine
    output: Output
    reference: Reference | None = None
    options: CoreOptions = field(default_factory=CoreOptions)
    settings: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.machine.check(self.schema.widths)

    @property
    def engine(self) -> str:
        return self.machine.engine.name

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.output.labels

    def answers(self, X: Any) -> Ints:
        """The core's raw answer for each row."""
        return self._map(X, lambda real: self.machine.predict(self.schema.quantise(real)))

    def predict(self, X: Any) -> Array:
        """Bit for bit what the hardware answers, as the user's labels or in the user's units."""
        return self.output.decode(self.answers(X))

    def predict_float(self, X: Any) -> Array:
        """What the floating-point model answers."""
        if self.reference is None:
            raise BadInput("this model holds no floating-point model")
        answers = self._map(X, self.reference.predict)
        return answers if self.output.task == "regression" else self.output.decode(answers)

    def with_options(self, values: Values | None) -> Model:
        """The same model with other options for its core, such as `lanes`."""
        return replace(self, options=parse(CoreOptions, vars(self.options) | dict(values or {})))

    def with_notes(self, **notes: Any) -> Model:
        return replace(self, notes=self.notes | notes)

    def save(self, path: PathLike) -> None:
        """Write a safetensors file that `svmgate.load` opens."""
        storage.save(
            path, {"machine": self.machine.kind, "reference": self.reference and self.reference.kind}, self
        )

    def __repr__(self) -> str:
        answer = f"{len(self.labels)} classes" if self.labels else self.output.task
        return f"<svmgate.Model: {self.engine}, {len(self.schema.features)} features, {answer}>"

    def _repr_html_(self) -> str:
        # By name: the report lies above the models in the order of imports.
        return resolve_name("svmgate.report:card")(self)

    def _map(self, X: Any, function: Any) -> Array:
        table = self.schema.align(X)
        chunk = max(CHUNK_CELLS // len(self.schema.features), 1)
        return map_rows(
            lambda rows: function(self.schema.real(replace(table, values=rows))), table.values, chunk
        )


def load(path: PathLike) -> Model:
    """Open a model file. It holds data only, so opening it runs no code."""
    with storage.opened(path) as file:
        kind, reference = file.kinds["machine"], file.kinds["reference"]
        if not (engine := next((engine for engine in engines() if kind in engine.machines), None)):
            raise file.unknown(f"a {kind!r} machine")
        types = {
            Machine: engine.machine_type(kind),
            Reference: reference and engine.reference_type(reference),
        }
        types[Machine].upgrade(file.format_version, file.model["machine"], file.tensors)
        return file.build(Model, types)


def fingerprint(model: Model) -> str:
    """A SHA-256 in hex of all that decides the model's answers."""
    return storage.digest([model.machine.kind, model.schema, model.machine, model.output])
