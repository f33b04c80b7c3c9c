"""Edge Impulse's data acquisition format, and the `info.labels` file of its exports."""

from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from svmgate.base.errors import BadInput
from svmgate.data.formats.plain import read_text
from svmgate.data.grid import MAX_PARSED_BYTES, Block, Grid, Request, check_unpacked, distinct

LABELS_FILE = "info.labels"


class _Sensor(msgspec.Struct):
    name: str


class _Payload(msgspec.Struct):
    sensors: list[_Sensor]
    values: list[list[float | None] | float | None]
    interval_ms: float = 0.0


class _Sample(msgspec.Struct):
    payload: _Payload


class _Label(msgspec.Struct):
    type: str = "unlabeled"
    label: str | float | None = None


class _Entry(msgspec.Struct):
    path: str
    label: _Label = msgspec.field(default_factory=_Label)


class _Listing(msgspec.Struct):
    files: list[_Entry]


def _decoded[T](path: Path, kind: type[T]) -> T:
    check_unpacked(path.stat().st_size, MAX_PARSED_BYTES)
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=kind)
    except msgspec.DecodeError as error:
        raise BadInput(f"it is not in Edge Impulse's format ({error})") from error


def is_sample(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"payload"' in file.read(1 << 16)


def read_json(path: Path, request: Request) -> Grid:
    if not is_sample(path):
        return read_text(path, request)
    payload = _decoded(path, _Sample).payload
    names = distinct(sensor.name for sensor in payload.sensors)
    rows = [row if isinstance(row, list) else [row] for row in payload.values]
    if (odd := next((at for at, row in enumerate(rows) if len(row) != len(names)), None)) is not None:
        raise BadInput(f"sample {odd + 1} has {len(rows[odd])} values for {len(names)} sensors")
    columns = [pa.array(column) for column in np.array(rows, dtype=float).T]
    step = payload.interval_ms / 1000 if payload.interval_ms > 0 else None
    return Grid(len(names), iter([Block(columns)] if columns else []), names, step=step)


def exported_labels(path: Path, needed: bool) -> dict[str, str]:
    """Each file's label, by its path."""
    entries = _decoded(path, _Listing).files
    if needed and (mixed := next((one for one in entries if one.label.type == "multi-label"), None)):
        raise BadInput(f"{mixed.path} has several labels; export it as CSV with a label column")
    return {one.path: str(one.label.label) for one in entries if one.label.label is not None}
