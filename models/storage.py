"""Model files: safetensors, with everything but the arrays as JSON in the metadata."""

import hashlib
import json
from pathlib import Path
from typing import Any, get_origin

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from svmgate.models import registry
from svmgate.models.arrays import Array
from svmgate.models.errors import BadInput
from svmgate.models.files import PathLike, write_file
from svmgate.models.migrations import MIGRATIONS
from svmgate.models.model import Machine, Model, Reference

FORMAT_VERSION = 2
MAX_BYTES = 16 << 30


def save(model: Model, path: PathLike) -> None:
    kinds = {"machine": model.machine.kind, "reference": model.reference and model.reference.kind}
    body, tensors = _flatten({"kinds": kinds, "model": model})
    header = {"format_version": FORMAT_VERSION, "sha256": _digest(body, tensors), **body}
    # The header may take up to the 100 MB that safetensors allows.
    _check_size(path, sum(tensor.nbytes for tensor in tensors.values()) + 10**8)
    # One metadata key: safetensors orders several at random, and equal models must give equal files.
    write_file(path, safetensors.numpy.save(tensors, {"svmgate": json.dumps(header)}))


def load(path: PathLike) -> Model:
    """Open a model file. It holds data only, so opening it runs no code.

    Safetensors refuses a header that claims more bytes than the file has, before reading any.
    """
    try:
        _check_size(path, Path(path).stat().st_size)
        with safetensors.safe_open(Path(path), "numpy") as file:
            header = json.loads((file.metadata() or {})["svmgate"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if (version := header.pop("format_version")) > FORMAT_VERSION:
            raise BadInput(f"{path} has format version {version}; upgrade svmgate to open it")
        if header.pop("sha256") != _digest(header, tensors):
            raise BadInput(f"{path} is damaged: its contents do not match its checksum")
        for earlier in range(version, FORMAT_VERSION):
            for migrate in MIGRATIONS[earlier]:
                migrate(header, tensors)
        return _rebuild(header, tensors)
    except BadInput:
        raise
    except OSError as error:
        raise BadInput(f"cannot read the model file {path}: {error.strerror or error}") from error
    except (
        safetensors.SafetensorError,
        msgspec.ValidationError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise BadInput(f"{path} is damaged or is not an svmgate model file ({error})") from error


def _check_size(path: PathLike, size: int) -> None:
    if size > MAX_BYTES:
        raise BadInput(
            f"{path} takes {size / 2**30:.1f} GiB, and a model file's limit is {MAX_BYTES >> 30} GiB"
        )


def is_model_file(path: PathLike) -> bool:
    """Whether `path` is named as a model file is, or opens as safetensors under another name."""
    try:
        with safetensors.safe_open(Path(path), "numpy"):
            return True
    except (OSError, safetensors.SafetensorError):
        return Path(path).suffix == ".safetensors"


def fingerprint(model: Model) -> str:
    """A SHA-256 in hex of all that decides the model's answers."""
    return _digest(*_flatten([model.machine.kind, model.schema, model.machine, model.output]))


def _flatten(value: Any) -> tuple[Any, dict[str, Array]]:
    """JSON values, with each array replaced by its name among the tensors."""
    tensors: dict[str, Array] = {}

    def encode(leaf: Any) -> Any:
        if isinstance(leaf, np.generic):
            return leaf.item()
        name = f"t{len(tensors):03}"
        tensors[name] = np.ascontiguousarray(leaf)
        return name

    return json.loads(msgspec.json.encode(value, enc_hook=encode)), tensors


def _rebuild(header: dict[str, Any], tensors: dict[str, Array]) -> Model:
    def decode(wanted: Any, value: Any) -> Any:
        if wanted is Machine:
            return msgspec.convert(value, registry.machine_type(header["kinds"]["machine"]), dec_hook=decode)
        if wanted is Reference:
            return msgspec.convert(
                value, registry.reference_type(header["kinds"]["reference"]), dec_hook=decode
            )
        if (get_origin(wanted) or wanted) is np.ndarray:
            return tensors[value]
        raise TypeError(f"no value of type {wanted} can be stored")

    return msgspec.convert(header["model"], Model, dec_hook=decode)


def _digest(body: Any, tensors: dict[str, Array]) -> str:
    shapes = [(name, tensors[name].dtype.str, tensors[name].shape) for name in sorted(tensors)]
    digest = hashlib.sha256(json.dumps([body, shapes], sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
