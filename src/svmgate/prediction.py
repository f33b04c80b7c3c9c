"""Answer a data file's rows: in software, in simulation or on a board."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import svmgate
from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.base.files import PathLike
from svmgate.data import read_all, read_rows
from svmgate.models.model import Model

log = logging.getLogger(__name__)


def predict_file(
    model: Model,
    path: PathLike,
    *,
    on: str = "golden",
    port: str | None = None,
    label: str | int | None = None,
    array: str | None = None,
) -> Iterator[tuple[Array, dict[str, int]]]:
    """The answers, a few thousand rows at a time, each with `Schema.surprises` for those rows.
    A model of signals takes a file or a folder of recordings, and answers for each window of each in turn.

    `on` is `golden`, `float`, `sim`, or `board` with its serial `port`.
    """

    def simulated(table: Any) -> Array:
        from svmgate.hardware import simulation

        return model.decode(simulation(model, table).answers)

    ways: dict[str, Callable[[Any], Array]] = {
        "golden": model.predict,
        "float": model.predict_float,
        "sim": simulated,
    }
    if on not in (*ways, "board"):
        raise BadInput(f"cannot predict on {on!r}; choose {', '.join(ways)} or board")
    if (on == "board") != (port is not None):
        raise BadInput("--on board and --port go together")
    with ExitStack() as stack:
        answer = stack.enter_context(svmgate.Board(model, port)).predict if port else ways[on]
        if model.front:
            from svmgate.recordings import read_model_recordings

            found = read_model_recordings(path, model, label, array=array)
            recordings = [one.samples for one in found.items]
            if on == "sim":
                yield simulated(recordings), {}
            for samples in recordings if on != "sim" else ():
                yield from [(answer(samples), {})] if port else _streamed(model, samples, on == "float")
            return
        options: dict[str, Any] = {"label": label, "array": array}
        chunks = [read_all(path, model, **options)] if on == "sim" else read_rows(path, model, **options)
        for at, rows in enumerate(chunks):
            for remark in () if at else rows.summary.get("remarks", ()):
                log.info("%s", remark)
            yield answer(rows.table), model.schema.surprises(rows.table)


def _streamed(model: Model, samples: Any, floating: bool) -> Iterator[tuple[Array, dict[str, int]]]:
    """A recording's answers, as they come."""
    assert model.front
    pieces = model.front.pieces(samples)
    parts = model.listen_float(pieces) if floating else map(model.decode, model.listen(pieces))
    return ((answers, {}) for answers in parts)
