"""The size estimate beside synthesis, for every engine: `python -m benchmarks.estimates [DEVICE...]`."""

import sys

import svmgate
from benchmarks.common import print_table, split

DESIGNS = [
    ("lns", "diabetes", {}),
    ("lns", "sonar", {"input": "lns"}),
    ("lns", "heart", {"mac": "lns"}),
    ("lns", "segment", {}),
    ("lns", "wine", {"mac": "lns", "input": "lns"}),
    ("lns", "breast_cancer", {"kernel": "rbf"}),
    ("bvm", "votes", {}),
    ("bvm", "sonar", {"lanes": 4}),
    ("bvm", "iris", {}),
    ("bvm", "segment", {"bits": 3, "lanes": 2}),
    ("bvm", "digits", {"bits": 1, "vectors": 128}),
    ("sparse", "pendigits", {"cells": 300}),
    ("sparse", "breast_cancer", {"cells": 40}),
    ("evp", "digits", {"vectors": 256}),
    ("evp", "ionosphere", {}),
    ("fastfood", "pendigits", {"features": 128}),
    ("fastfood", "sonar", {"features": 256}),
    ("folded", "sonar", {"vectors": 16}),
    ("folded", "segment", {"vectors": 0}),
]


def main() -> None:
    rows = []
    for engine, data, settings in DESIGNS:
        X, _, y, _ = split(data)
        model = svmgate.train(X, y, engine=engine, settings=settings)
        row: dict[str, object] = {
            "engine": engine,
            "data": data,
            "settings": " ".join(f"{k}={v}" for k, v in settings.items()),
        }
        for device in sys.argv[1:] or ["hx8k", "ecp5-85k"]:
            guess, real = svmgate.estimate(model, device), svmgate.synthesize(model, device, place=False)
            row[f"{device} cells"] = real["cells"]
            row[f"{device} error"] = f"{guess['cells'] / real['cells'] - 1:+.0%}"
            row[f"{device} RAMs (estimate)"] = f"{real['brams']} ({guess['brams']})"
        rows.append(row)
        print(row, file=sys.stderr)
    print_table(rows)


if __name__ == "__main__":
    main()
