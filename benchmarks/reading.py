"""How fast, and in how much memory, a large CSV file is read, beside pandas and NumPy, and a damaged log."""

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator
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
LOGS = ["{:.4f},{:.4f},{:.4f},{}", "10:00:00.125 -> ax:{:.4f} ay:{:.4f} az:{:.4f} state:{}"]
TIMED = """import sys, time
from svmgate.data import read_dataset
start = time.process_time()
read_dataset(sys.argv[1])
print(time.process_time() - start)"""


def write(path: Path, rows: int) -> None:
    X = np.random.default_rng(0).normal(size=(TILE, COLUMNS))
    tile = "".join(",".join(f"{x:.4f}" for x in row) + f",{int(row[:5].sum() > 0)}\n" for row in X)
    with path.open("w") as file:
        file.write(",".join(f"x{column}" for column in range(COLUMNS)) + ",class\n")
        file.writelines([tile] * (rows // TILE))


def write_log(path: Path, spelling: str, lines: int, damaged: bool) -> None:
    """A damaged log has a fault on one line in twenty."""
    random = np.random.default_rng(0)
    states = random.choice(["idle", "walk", "shake"], TILE)
    tile = [spelling.format(*random.normal(0, 99, 3), state) for state in states]
    for at in range(10, TILE, 20) if damaged else ():
        line = tile[at]
        faults = [
            line[:18],
            line + line,
            "Battery low",
            "ax,ay,az,state",
            re.sub(r"-?\d+\.\d{4}", "ovf", line),
        ]
        tile[at] = faults[at // 20 % len(faults)]
    path.write_text("".join(f"{line}\n" for line in tile) * (lines // TILE))


def logs(path: Path, lines: int) -> Iterator[dict[str, object]]:
    for spelling in LOGS:
        results: dict[str, object] = {"line": spelling.format(1, 2, 3, "walk")}
        for count, damaged in ((lines, False), (lines, True), (10 * lines, True)):
            write_log(path, spelling, count, damaged)
            cost = measure([sys.executable, "-c", TIMED, path])
            results[f"{count:,} {'damaged' if damaged else 'clean'}, CPU s / MB"] = (
                f"{float(cost.output):.1f} / {cost.megabytes:,.0f}"
            )
        yield results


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
        print_table(list(logs(data, rows)))


if __name__ == "__main__":
    main()
