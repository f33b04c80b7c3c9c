"""The peers' figures, flow and scripts, read from the `peers` folder beside the public data."""

import json
import os
import re
import runpy
import subprocess
from pathlib import Path
from typing import Any

from benchmarks.common import data_file

# A peer's name, its accuracy in percent and its cells.
Point = tuple[str, float, int]


def recorded() -> dict[str, list[Point]]:
    """The points of the peers' own table, by data set."""
    lines = data_file("../peers/README.md").read_text().splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|")
    return {
        name: [
            (peer.split()[0], float(accuracy), int(cells))
            for peer, points in zip(header[1:], columns, strict=True)
            for accuracy, cells in re.findall(r"([\d.]+) @ (\d+)", points)
        ]
        for name, *columns in rows
    }


def area(folder: Path, manifest: dict[str, Any]) -> int:
    """The cells of generated Verilog, by the very function that measured the peers."""
    measure = runpy.run_path(str(data_file("../peers/flow.py")))["area"]
    return measure(folder, manifest["sources"], manifest["top"])["cells"]


def run_conifer(environment: Path, name: str, folder: Path) -> list[Point]:
    """Run the peers' conifer script in its own virtual environment, building under `folder`."""
    variables = {
        "PATH": f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "XILINX_AP_INCLUDE": str(next(environment.rglob("ap_types/include"))),
    }
    command = [environment / "bin" / "python", "-B", data_file("../peers/conifer_bdt.py").resolve(), name]
    output = subprocess.check_output(command, cwd=folder, env=os.environ | variables, text=True)
    rows = [json.loads(line[4:]) for line in output.splitlines() if line.startswith("ROW ")]
    return [("conifer", row["accuracy"], row["cells"]) for row in rows]
