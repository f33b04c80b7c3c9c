"""The folder that `generate` writes."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from svmgate.export.header import c_header
from svmgate.export.manifest import manifest
from svmgate.export.templates import render
from svmgate.hdl.core import outline
from svmgate.models.arrays import Ints
from svmgate.models.model import Model
from svmgate.sim.run import hex_lines
from svmgate.synth.verilog import core_rtl


def quoted(text: object) -> str:
    """A JSON string that is inert in a Verilog comment, where tools obey words such as `translate_off`."""
    spelled = json.dumps(str(text)).replace("`", r"\u0060").replace("*", r"\u002a")
    return re.sub(r"(?i)synthesis|synopsys|pragma|verilator", lambda word: rf"\u{ord(word[0][0]):04x}{word[0][1:]}", spelled)


def write_rtl(model: Model, folder: Path, name: str, levels: Ints | None) -> dict[str, Any]:
    core, rtl = outline(model), core_rtl(model, name)
    facts = manifest(model, core, rtl.top, [f"{rtl.top}.v"]) | {"latency_cycles": rtl.latency}
    files = {
        f"{rtl.top}.v": render("core_header.j2", {"quoted": quoted}, **facts) + rtl.text,
        "core.json": json.dumps(facts, indent=2) + "\n",
        f"{name}.h": c_header(model, core, name),
    }
    if levels is not None:
        answers = model.machine.predict(levels).astype("<i8").reshape(-1, 1).view(np.uint8)
        files["inputs.hex"] = hex_lines(core.packing.pack(levels).reshape(-1, core.packing.bits // 8))
        files["expected.hex"] = hex_lines(answers[:, : rtl.output_bits // 8])
    for path, text in files.items():
        (folder / path).write_text(text, encoding="utf-8")
    return facts
