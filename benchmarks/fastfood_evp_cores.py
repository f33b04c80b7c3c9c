"""Engines `fastfood` and `evp`: accuracy on held-back rows, and their cores simulated and routed.

Name an engine to measure only that one.
"""

import sys

import numpy as np

import svmgate
from benchmarks.common import print_table, split

# The UP5K is the iCEBreaker's FPGA.
CASES = [
    ("fastfood", "pendigits", {}, "up5k"),
    ("evp", "digits", {}, "ecp5-25k"),
    ("evp", "digits", {"vectors": 150}, "up5k"),
]


def measure(engine, name, settings, device):
    X, X_test, y, y_test = split(name)
    model = svmgate.train(X, y, engine=engine, settings=settings)
    answers = model.predict(X_test)
    simulated, routed = svmgate.simulate(model, X_test), svmgate.synthesize(model, device)
    return {
        "engine": engine,
        "data": name,
        "size": f"{model.settings['features']} cosines"
        if engine == "fastfood"
        else f"{model.notes['vectors']} vectors",
        "accuracy %": f"{100 * np.mean(answers == y_test):.2f}",
        "agreement with float %": f"{100 * np.mean(answers == model.predict_float(X_test)):.2f}",
        **{key: simulated[key] for key in ("rows", "mismatches", "interval_cycles")},
        **{key: routed[key] for key in ("device", "cells", "brams", "dsps", "fmax_mhz")},
    }


if __name__ == "__main__":
    print_table([measure(*case) for case in CASES if case[0] in (sys.argv[1:] or case)])
