"""Every engine, machine and float model, by name. Each is imported only when used."""

from collections.abc import Callable, Iterator
from pkgutil import resolve_name
from typing import Any, Protocol

from svmgate.models.errors import BadInput
from svmgate.models.model import Machine, Model, Reference
from svmgate.models.problem import Problem

ENGINES = {
    "lns": "lns.training",
    "sparse": "sparse.training",
    "bvm": "bvm.training",
    "evp": "evp.training",
    "fastfood": "fastfood.training",
}

# The keys are written into model files, so they never change.
MACHINES = {
    "linear": "lns.linear:LinearMachine",
    "lns_sum": "lns.linear:LnsSumMachine",
    "kernel": "lns.kernel:KernelMachine",
    "bvm": "bvm.machine:BitvectorMachine",
    "sparse": "sparse.machine:SparseMachine",
    "evp": "evp.machine:EvpMachine",
    "search": "evp.search:SearchMachine",
    "fastfood": "fastfood.machine:FastfoodMachine",
}
REFERENCES = {
    "linear": "reference:LinearReference",
    "kernel": "reference:KernelReference",
    "bvm": "bvm.machine:BitvectorReference",
    "forest": "sparse.forest:ForestReference",
    "evp": "evp.machine:EvpReference",
    "search": "evp.search:SearchReference",
    "fastfood": "fastfood.machine:FastfoodReference",
}


class Trainer(Protocol):
    def fit(self, size: int | None) -> Model:
        """A model of this size, or of a fitting one. Its `settings` record every choice, and repeat it."""

    def ladder(self) -> Iterator[Model]:
        """Models of growing size, each trained only when asked for. Set settings stay as set."""


class Engine(Protocol):
    """What an engine's training module provides."""

    Settings: Any
    """A frozen dataclass of the engine's `--set` keys, with None for "choose it for me"."""

    SIZE: str | None
    """The setting that gives a model its size."""

    Trainer: Callable[[Problem, Any], Trainer]
    """Takes the rows and the settings, and does the work that models of all sizes share."""


def engine(name: str) -> Engine:
    if name not in ENGINES:
        raise BadInput(f"unknown engine {name!r}; choose auto, {', '.join(ENGINES)}")
    return resolve_name(f"svmgate.models.{ENGINES[name]}")


def machine_type(kind: str) -> type[Machine]:
    return resolve_name(f"svmgate.models.{MACHINES[kind]}")


def reference_type(kind: str) -> type[Reference]:
    return resolve_name(f"svmgate.models.{REFERENCES[kind]}")
