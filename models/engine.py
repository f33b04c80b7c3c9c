"""What an engine declares, and how one is found. All that it names is imported only when used."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pkgutil import resolve_name
from typing import Any, Literal

from svmgate.base import ENGINE_POINTS
from svmgate.base.errors import BadInput
from svmgate.models.settings import Values

Task = Literal["classification", "regression", "anomaly", "search"]

# In the order in which `auto` tries them.
BUILT_IN = ("lns", "sparse", "bvm", "evp", "fastfood", "folded")
SVMS = {
    "linear": "svmgate.models.reference:LinearReference",
    "kernel": "svmgate.models.reference:KernelReference",
}


@dataclass(frozen=True)
class Engine:
    """A way from rows to a core. Classes are named as `module:Class`.

    `training` is a module with `Settings`, a frozen dataclass of the `--set` keys, and a `Trainer` of a
    problem and those. Its `fit(size)` gives a model whose `settings` repeat it, and `ladder()` models of
    growing size. `machines` has a `Machine` and its `Core` for each kind, and `references` any float models
    but the SVMs; model files hold those keys, so they never change. `steps` tell the report how a core
    encodes, what its kernel is and how it accumulates.

    `size` is the setting that gives a model its size, and `sizes` those that `search` tries, with None for
    the trainer's own choice. A budget sets a size named `cells`, and `--prune` lowers one named `vectors`.
    Settings named `unit` and `lut_inputs` are told what the budget counts, and how wide the part's LUTs are.
    If cores can be reloaded, `reloading` completes the user's settings for such a core.
    """

    name: str
    training: str
    machines: Mapping[str, tuple[str, str]]
    steps: tuple[str, str, str]
    references: Mapping[str, str] = field(default_factory=dict)
    tasks: tuple[Task, ...] = ("classification",)
    size: str | None = None
    sizes: tuple[int | None, ...] = (None,)
    reloading: Callable[[Values], Values] | None = None

    @property
    def settings_type(self) -> Any:
        return import_module(self.training).Settings

    def trainer(self, problem: Any, settings: Any) -> Any:
        """Does the work that models of all sizes share."""
        return import_module(self.training).Trainer(problem, settings)

    def machine_type(self, kind: str) -> Any:
        return resolve_name(self.machines[kind][0])

    def core_type(self, kind: str) -> Any:
        return resolve_name(self.machines[kind][1])

    def reference_type(self, kind: str) -> Any:
        return resolve_name({**SVMS, **self.references}[kind])


def roomy_precision(settings: Values) -> Values:
    """A core that will take other models gets a precision that suits most, not the least that suits one."""
    return {"fraction_bits": 6, "product_bits": 15, **settings}


def engines() -> Iterator[Engine]:
    """Ours, and then those that other packages give as entry points."""
    yield from (import_module(f"svmgate.models.{name}").ENGINE for name in BUILT_IN)
    from importlib.metadata import entry_points

    yield from (point.load() for point in entry_points(group=ENGINE_POINTS))


def find_engine(name: str) -> Engine:
    if found := next((engine for engine in engines() if engine.name == name), None):
        return found
    raise BadInput(f"unknown engine {name!r}; choose auto, {', '.join(engine.name for engine in engines())}")
