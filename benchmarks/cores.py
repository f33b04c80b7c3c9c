"""The `lns` and `bvm` cores on the papers' data sets: `python -m benchmarks.cores [small|large]`.

`small` places and routes the two-class cores. `large` sizes many-class machines, whole and pruned.
"""

import sys

import svmgate
from benchmarks.common import data_file, print_table

SMALL = [
    ("diabetes", "lns", {"input": "lns"}),
    ("sonar", "lns", {"input": "lns"}),
    ("diabetes", "lns", {}),
    ("sonar", "lns", {}),
    ("diabetes", "lns", {"mac": "lns", "input": "lns"}),
    ("sonar", "bvm", {"lanes": 4}),
]


def small() -> None:
    rows = []
    for data, engine, settings in SMALL:
        model = svmgate.train_file(data_file(f"{data}.csv"), engine=engine, settings=settings)
        hx8k, scores = svmgate.synthesize(model, "hx8k"), model.notes["scores"]
        try:
            up5k = f"{svmgate.synthesize(model, 'up5k')['fmax_mhz']:.0f}"
        except svmgate.DoesNotFit:
            up5k = "does not fit"
        rows.append(
            {
                "data": data,
                "core": " ".join([engine, *(f"{key}={value}" for key, value in settings.items())]),
                "accuracy (float)": f"{scores['accuracy']:.1%} ({scores['float_accuracy']:.1%})",
                "cells": hx8k["cells"],
                "RAMs": hx8k["brams"],
                "HX8K MHz": f"{hx8k['fmax_mhz']:.0f}",
                "UP5K MHz": up5k,
                "clocks a row": hx8k["interval_cycles"],
            }
        )
    print_table(rows)


def large() -> None:
    rows = []
    for data in ("pendigits", "letter"):
        for device, prune in (("ecp5-85k", False), ("up5k", True)):
            model = svmgate.train_file(data_file(f"{data}.csv"), engine="bvm", prune=prune)
            area = svmgate.synthesize(model, device, place=False)
            rows.append(
                {
                    "data": data,
                    "device": device,
                    "bits": model.settings["bits"],
                    "vectors": model.notes["vectors"],
                    "accuracy %": f"{100 * model.notes['scores']['accuracy']:.2f}",
                    **{key: f"{area[key]} of {area['capacity'][key]}" for key in ("cells", "brams")},
                }
            )
    print_table(rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["small", "large"]:
        {"small": small, "large": large}[part]()
