"""A C header that turns a row into a core's input, and an answer into its meaning."""

import string
from typing import Any

from svmgate.export.manifest import signal_facts
from svmgate.export.templates import render
from svmgate.hdl.bridge.top import framing
from svmgate.hdl.core import Core
from svmgate.host import protocol
from svmgate.models.model import Model

# No question mark, which could start a trigraph, and no star, which could end a comment.
PLAIN = frozenset((string.ascii_letters + string.digits + " !#%&'()+,-./:;<=>[]^_{|}~").encode())


def c_string(text: object) -> str:
    return '"' + "".join(chr(b) if b in PLAIN else f"\\{b:03o}" for b in str(text).encode()) + '"'


def c_header(model: Model, core: Core, name: str) -> str:
    """The text of `NAME.h`, in C99. `name` is the core's prefix, an identifier."""
    schema = model.inputs
    words = [(column, word) for column, known in schema.categories.items() for word in known]
    filters: dict[str, Any] = {"c_string": c_string, "c_double": lambda value: repr(float(value))}
    about: dict[str, Any] = {"schema": schema, "output": model.output, "core": core}
    about |= {"framing": framing(core), "model_hash": protocol.model_hash(model)}
    about["signals"] = signal_facts(model, core)
    return render("header.h.j2", filters, name=name, NAME=name.upper(), words=words, **about)
