"""Each engine on each board: the bitstream, its clock, and on iCE40 the gate-level simulations.

python -m benchmarks.boards [--data iris] [--engines lns bvm] [--boards icebreaker] [--lanes 1]
"""

import argparse
import tempfile
from pathlib import Path

import svmgate
from benchmarks.common import print_table, split
from svmgate.models.engine import BUILT_IN
from svmgate.synth.boards import BOARDS


def measure(model, board, rows):
    with tempfile.TemporaryDirectory() as folder:
        built = svmgate.bitstream(model, board, Path(folder, "bitstream"))
    assert built["clock_mhz"] < built["fmax_mhz"]
    result = {
        "engine": model.engine,
        "board": board,
        "cells": built["cells"],
        "block RAMs": built["brams"],
        "clock, MHz": built["clock_mhz"],
        "routed limit, MHz": built["fmax_mhz"],
        "core, rows/s": f"{built['rate']:,.0f}",
        "line, rows/s": f"{built['serial_rate']:,.0f}",
    }
    for level in ("netlist", "bitstream") if BOARDS[board].suffix == ".bin" and len(rows) else ():
        run = svmgate.simulate(model, rows, level=level, board=board)
        result[f"{level} mismatches"] = f"{run['mismatches']} of {run['rows']}"
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="iris")
    parser.add_argument("--engines", nargs="+", default=list(BUILT_IN))
    parser.add_argument("--boards", nargs="+", default=list(BOARDS))
    parser.add_argument("--lanes", type=int, default=1)
    parser.add_argument("--rows", type=int, help="rows to simulate; by default, all test rows")
    options = parser.parse_args()
    X, X_test, y, _ = split(options.data)
    for engine in options.engines:
        model = svmgate.train(X, y, engine=engine, settings={"lanes": options.lanes}, prune=True)
        print_table([measure(model, board, X_test[: options.rows]) for board in options.boards])


if __name__ == "__main__":
    main()
