"""The Bitvector Machine on the shape of its paper's Table 3: 128 bits, 16 classes, about 6,900 vectors.

python -m benchmarks.bvm_rate cpu            `model.predict` beside `SVC.predict`, one core each
python -m benchmarks.bvm_rate fpga [LANES]   placed and routed on the ECP5-85F, and simulated

The rows are synthetic, and a feature is one bit. Without LANES the core fills the device.
"""

import os
import sys
import tracemalloc

os.environ["NUMBA_NUM_THREADS"] = "1"

import numpy as np
from sklearn.svm import SVC

import svmgate
from benchmarks.common import best_time, print_table
from svmgate.synth.sizing import fill

CLASSES, FEATURES, TRAINING_ROWS, TEST_ROWS = 16, 128, 6914, 16_788
SETTINGS = {"bits": 1}


def synthetic(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Three overlapping Gaussians a class, about as hard as the paper's SIFT descriptors."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 0.55, (CLASSES, 3, FEATURES))
    y = rng.integers(CLASSES, size=rows)
    return centres[y, rng.integers(3, size=rows)] + rng.normal(size=(rows, FEATURES)), y


def cpu(model: svmgate.Model, X: np.ndarray, y: np.ndarray, test: np.ndarray) -> dict[str, object]:
    bits, test_bits = (model.machine.binarizer.transform(model.schema.levels(rows)) for rows in (X, test))
    svc = SVC(C=model.settings["C"], gamma=model.settings["gamma"]).fit(bits, y)
    answers = []
    theirs = best_time(lambda: answers.append(svc.predict(test_bits)), repeats=1)
    ours = best_time(lambda: model.predict(test))
    tracemalloc.start()
    agreement = np.mean(model.predict(test) == answers[0])
    return {
        "SVC.predict, rows/s": round(len(test) / theirs),
        "model.predict, rows/s": round(len(test) / ours),
        "ratio": f"{theirs / ours:.1f}",
        "agreement": f"{agreement:.2%}",
        "peak memory, MB": round(tracemalloc.get_traced_memory()[1] / 1e6),
    }


def fpga(model: svmgate.Model, test: np.ndarray) -> dict[str, object]:
    model = fill(model.with_options({"lanes": sys.argv[2] if sys.argv[2:] else "fill"}), "ecp5-85k")
    routed = svmgate.synthesize(model, "ecp5-85k")
    simulated = svmgate.simulate(model, test[:500])
    rate = routed["fmax_mhz"] * 1e6 / simulated["interval_cycles"]
    return {key: routed[key] for key in ("lanes", "cells", "brams", "fmax_mhz")} | {
        "interval": round(simulated["interval_cycles"], 1),
        "latency": simulated["latency_cycles"],
        "mismatches": f"{simulated['mismatches']} of {simulated['rows']}",
        "rows/s": round(rate),
        "G kernel evaluations/s": f"{rate * model.notes['vectors'] / 1e9:.2f}",
    }


def main() -> None:
    X, y = synthetic(TRAINING_ROWS + TEST_ROWS)
    (X, test), (y, truth) = np.split(X, [TRAINING_ROWS]), np.split(y, [TRAINING_ROWS])
    model = svmgate.train(X, y, engine="bvm", settings=SETTINGS)
    row = {"vectors": model.notes["vectors"], "accuracy": f"{np.mean(model.predict(test) == truth):.1%}"}
    print(model.settings, row, flush=True)
    print_table([row | (fpga(model, test) if sys.argv[1:2] == ["fpga"] else cpu(model, X, y, test))])


if __name__ == "__main__":
    main()
