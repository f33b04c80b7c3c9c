"""The sparse engine on the made-up table of 100 classes, in 7,000 cells.

python -m benchmarks.classes
"""

import tempfile
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.processes import command
from benchmarks.shapes import tables


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data, model = tables("classes", Path(folder))[1].path, Path(folder, "model.safetensors")
        trained = command("train", data, "-o", model, "--engine", "sparse", "--max-cells", 7000)
        simulated = command("simulate", model, data).result
    scores = {key: f"{trained.result[key]:.1%}" for key in ("accuracy", "float_accuracy")}
    checks = {key: simulated[key] for key in ("rows", "mismatches", "latency_cycles")}
    print_table([scores | trained.result["measured"] | checks | {"training, s / MB": trained}])


if __name__ == "__main__":
    main()
