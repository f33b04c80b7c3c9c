"""How fast, and in how much memory, a large CSV file is read, beside pandas and NumPy."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

import svmgate
from benchmarks.common import print_table
from benchmarks.processes import Cost, command, measure
from svmgate.data import read_dataset

COLUMNS = 50
TILE = 10_000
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


def row(task: str, rows: int, cost: Cost) -> dict[str, object]:
    return {"task": task, "rows": f"{rows:,}", "s / MB": cost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "rows.csv"), Path(folder, "model.safetensors")
        write(data, rows)
        results = [
            row(name, rows, measure([sys.executable, "-c", f"import sys; {code}", data]))
            for name, code in READERS.items()
        ]
        write(data, TILE)
        dataset = read_dataset(data)
        svmgate.train(dataset.table, dataset.y, engine="lns").save(model)
        for count in (rows, 10 * rows):
            write(data, count)
            results.append(row("svmgate predict", count, command("predict", model, data)))
    print_table(results)


if __name__ == "__main__":
    main()
