"""One sparse core for pendigits from end to end: training, prediction, simulation, placement and routing."""

import resource
import time

import numpy as np

import svmgate
from benchmarks.common import best_time, print_table, split

CELLS = 200


def main() -> None:
    X, X_test, y, y_test = split("pendigits")
    random, models, costs = np.random.default_rng(0), [], []
    for copies in (1, 10):
        rows = np.tile(X, (copies, 1))
        rows[len(X) :] = (rows[len(X) :] + random.integers(-2, 3, rows[len(X) :].shape)).clip(0, 100)
        start = time.process_time()
        models.append(svmgate.train(rows, np.tile(y, copies), engine="sparse", settings={"cells": CELLS}))
        costs.append(
            {
                "training rows": len(rows),
                "CPU s": round(time.process_time() - start),
                "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,
            }
        )
    print_table(costs)

    model, batch = models[0], np.tile(X_test, (100, 1))
    simulated, placed = svmgate.simulate(model, X_test), svmgate.synthesize(model, "hx8k")
    row = {"accuracy %": round(100 * np.mean(model.predict(X_test) == y_test), 1)}
    row |= {key: placed[key] for key in ("cells", "brams", "dsps", "fmax_mhz")}
    row |= {key: simulated[key] for key in ("rows", "mismatches", "latency_cycles", "interval_cycles")}
    row["predict, us for one row"] = round(1e6 * best_time(lambda: model.predict(X_test[:1]), 200))
    row["predict, M rows/s"] = round(len(batch) / best_time(lambda: model.predict(batch), 9) / 1e6, 1)
    print_table([row])


if __name__ == "__main__":
    main()
