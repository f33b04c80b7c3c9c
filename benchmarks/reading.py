"""How fast, and in how much memory, a large CSV file is read, beside pandas and NumPy."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import svmgate
from benchmarks.common import print_table
from svmgate.data import read_dataset

COLUMNS = 50
TILE = 10_000
# A child's `ru_maxrss` counts its parent's memory too, so each child reports its own peak (Linux only).
PRELUDE = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); "
READERS = {
    "svmgate.data.read_dataset": "from svmgate.data import read_dataset as read; read(sys.argv[1])",
    "pandas.read_csv": "import pandas; pandas.read_csv(sys.argv[1]).iloc[:, :-1].to_numpy()",
    "numpy.loadtxt": "import numpy; numpy.loadtxt(sys.argv[1], delimiter=',', skiprows=1)",
}


def write(path: Path, rows: int) -> None:
    X = np.random.default_rng(0).normal(size=(TILE, COLUMNS))
    tile = "".join(",".join(f"{x:.4f}" for x in row) + f",{int(row[:5].sum() > 0)}\n" for row in X)
    with path.open("w") as file:
        file.write(",".join(f"x{column}" for column in range(COLUMNS)) + ",class\n")
        file.writelines([tile] * (rows // TILE))


def measure(task: str, rows: int, code: str, *arguments: str | Path) -> dict[str, object]:
    start, before = time.perf_counter(), os.times()
    command = [sys.executable, "-c", PRELUDE + code, *arguments]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return {
        "task": task,
        "rows": f"{rows:,}",
        "wall s": f"{time.perf_counter() - start:.1f}",
        "CPU s": f"{cpu:.1f}",
        "peak MiB": int(done.stderr.split("VmHWM:")[1].split()[0]) >> 10,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "rows.csv"), Path(folder, "model.safetensors")
        write(data, rows)
        results = [measure(name, rows, code, data) for name, code in READERS.items()]
        write(data, TILE)
        dataset = read_dataset(data)
        svmgate.train(dataset.table, dataset.y, engine="lns").save(model)
        for count in (rows, 10 * rows):
            write(data, count)
            predict = ("from svmgate.cli import main; main()", "predict", model, data)
            results.append(measure("svmgate predict", count, *predict))
    print_table(results)


if __name__ == "__main__":
    main()
