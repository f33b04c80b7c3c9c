"""A self-checking test bench in plain Verilog, for any simulator."""

import numpy as np

from svmgate.base.arrays import Ints
from svmgate.export.templates import render
from svmgate.hdl.axi import top_name
from svmgate.hdl.core import Core
from svmgate.models.model import Model
from svmgate.sim.run import hex_lines

OWN_ROWS = 32
VECTOR_FILES = ("inputs.hex", "expected.hex")


def vector_files(model: Model, core: Core, levels: Ints) -> dict[str, str]:
    """`inputs.hex` and `expected.hex`: the beats of these rows and of the model's answers, one a line."""
    answers = model.machine.predict(levels).astype("<i8").reshape(-1, 1).view(np.uint8)
    beats = core.packing.pack(levels).reshape(-1, core.packing.bits // 8)
    texts = hex_lines(beats), hex_lines(answers[:, : len(core.o.payload.data) // 8])
    return dict(zip(VECTOR_FILES, texts, strict=True))


def verilog_bench(model: Model, core: Core, name: str, rows: int | None) -> str:
    """The text of `NAME_bench.v`. It reads `rows` rows from the vector files, or else holds random rows."""
    own = None
    if rows is None:
        rows, levels = OWN_ROWS, model.schema.random_levels(OWN_ROWS)
        own = [text.split() for text in vector_files(model, core, levels).values()]
    values = {"name": name, "top": top_name(name), "reload": model.options.reload}
    return render(
        "testbench.v.j2", {}, **values, core=core, output_bits=len(core.o.payload.data), rows=rows, own=own
    )
