"""The sparse engine on MNIST, beside the published networks of six-input LUTs.

    python -m benchmarks.mnist [--seeds N] [--jobs N] [POINT ...]

Each core is trained by the command line on the 60,000 training rows, with nothing set but its budget. It is
then synthesised, and simulated on the 10,000 test rows. The picture is drawn when all points are run.
"""

import argparse
import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.common import IMAGES, data_file, print_table
from benchmarks.processes import command

XC7, PICTURE = ("--device", "xc7", "--max-luts"), ("--image", "28x28")
POINTS = {
    **{f"image-{luts}": (*XC7, luts, *PICTURE) for luts in (230, 346, 470, 1360)},
    **{f"plain-{luts}": (*XC7, luts) for luts in (346, 690)},
    "hx8k-900": ("--engine", "sparse", "--max-cells", 900),
}
# LUTs and accuracy, with Vivado's counts. DWN's leave out its input thresholds.
PUBLISHED = {
    "DWN": [(692, 97.1), (1413, 97.9), (4082, 98.3)],
    "NeuraLUT-Assemble": [(5070, 97.9), (5037, 98.6)],
    "TreeLUT": [(4478, 96.6)],
    "KANELÉ": [(3809, 96.3)],
}


@dataclass(frozen=True)
class Run:
    accuracy: float
    size: int
    flip_flops: int
    latency: int
    mhz: float | None
    mismatches: int
    seconds: float
    megabytes: float


def run(point: str, seed: int, folder: Path) -> Run:
    data, model, wide = data_file("mnist.npz"), folder / f"{point}-{seed}.safetensors", "xc7" in POINTS[point]
    trained = command("train", data, "-o", model, "--seed", seed, *POINTS[point])
    area = command("synth", model, "--device", "xc7" if wide else "hx8k").result
    simulated = command("simulate", model, data).result
    done = Run(
        100 * trained.result["accuracy"],
        area["luts" if wide else "cells"],
        area["ffs"],
        simulated["latency_cycles"],
        area.get("fmax_mhz"),
        simulated["mismatches"],
        trained.seconds,
        trained.megabytes,
    )
    print(point, seed, done, file=sys.stderr, flush=True)
    return done


def row(point: str, runs: list[Run]) -> dict[str, object]:
    clocks = [one.mhz for one in runs if one.mhz]
    return {
        "options": f"`{' '.join(map(str, POINTS[point]))}`",
        "median accuracy, %": f"{statistics.median(one.accuracy for one in runs):.2f}",
        "each seed": ", ".join(f"{one.accuracy:.2f}" for one in runs),
        "LUTs or cells": max(one.size for one in runs),
        "flip-flops": max(one.flip_flops for one in runs),
        "latency": max(one.latency for one in runs),
        "MHz": f"{min(clocks):.0f}" if clocks else "",
        "mismatches": sum(one.mismatches for one in runs),
        "training, s": f"{max(one.seconds for one in runs):.0f}",
        "MB": f"{max(one.megabytes for one in runs):,.0f}",
    }


def plot(results: dict[str, list[Run]]) -> None:
    _, axis = plt.subplots(figsize=(7, 3.8), layout="constrained")
    for kind, label, style in (("image", "svmgate, --image", "o-"), ("plain", "svmgate", "o")):
        own = [runs for point, runs in results.items() if point.startswith(kind)]
        sizes = [max(one.size for one in runs) for runs in own]
        accuracies = [statistics.median(one.accuracy for one in runs) for runs in own]
        axis.plot(
            sizes, accuracies, style, color="#0072b2", label=label, mfc=None if kind == "image" else "w"
        )
    for (name, points), style in zip(PUBLISHED.items(), ("s-", "^", "D", "v"), strict=True):
        axis.plot(*zip(*points, strict=True), style, color="0.4", label=name, linewidth=1)
    axis.set(xscale="log", xlabel="six-input LUTs: ours by Yosys, theirs by Vivado", xlim=(170, 7000))
    axis.set(ylabel="MNIST test accuracy, %")
    axis.set_xticks([200, 500, 1000, 2000, 5000], ["200", "500", "1,000", "2,000", "5,000"])
    axis.minorticks_off()
    axis.grid(alpha=0.3)
    axis.figure.legend(loc="outside right upper", frameon=False)
    plt.savefig(IMAGES / "mnist.png", dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("points", nargs="*", choices=list(POINTS), help="by default, all")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="trainings side by side, which share the cores")
    options = parser.parse_args()
    os.environ["NUMBA_NUM_THREADS"] = str(max((os.cpu_count() or 1) // options.jobs, 1))
    points, seeds = options.points or list(POINTS), range(options.seeds)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        runs = {(p, seed): pool.submit(run, p, seed, Path(folder)) for seed, p in product(seeds, points)}
        results = {point: [runs[point, seed].result() for seed in seeds] for point in points}
    print_table([row(point, own) for point, own in results.items()])
    if results.keys() == POINTS.keys():
        plot(results)


if __name__ == "__main__":
    main()
