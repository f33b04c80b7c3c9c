"""How long the stream proofs take on trained cores.

python -m benchmarks.proofs [--data iris] [--engines lns bvm] [--lanes 1]
"""

import argparse
import os

import svmgate
from benchmarks.common import print_table, split
from svmgate.hdl.build import build_core
from svmgate.models.engine import BUILT_IN


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="iris")
    parser.add_argument("--engines", nargs="+", default=list(BUILT_IN))
    parser.add_argument("--lanes", type=int, default=1)
    options = parser.parse_args()
    X, _, y, _ = split(options.data)
    table = []
    for engine in options.engines:
        model = svmgate.train(X, y, engine=engine, settings={"lanes": options.lanes}, prune=True)
        start = sum(os.times()[:4])
        proof = svmgate.prove(model)
        open_ones = [
            name for name, v in proof["properties"].items() if v["outcome"] in ("failed", "undecided")
        ]
        table.append(
            {
                "engine": engine,
                "lanes": options.lanes,
                "deadline, clocks": build_core(model).deadline,
                "result": "proved" if proof["proved"] else "not proved: " + ", ".join(open_ones),
                "CPU seconds": round(sum(os.times()[:4]) - start),
            }
        )
    print_table(table)


if __name__ == "__main__":
    main()
