"""Time everything that a user waits for, on made-up tables, beside the peers.

    python -m benchmarks.speed [--shapes NAME...] [--engines NAME...] [--parts NAME...]
        [--peers VENV SCRIPTS]

Commands run as a user runs them, with an empty build cache. A cell such as `4.1 / 390` is seconds and peak
megabytes, and a growth is the same two as multiples of those at a tenth of the rows.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import speed_engines, speed_others, speed_peers
from benchmarks.common import print_table
from benchmarks.shapes import SHAPES, tables
from svmgate.models.engine import BUILT_IN

BY_ENGINE = {
    "train": speed_engines.training,
    "predict": speed_engines.prediction,
    "hardware": speed_engines.hardware,
}
BY_SHAPE = {
    "files": speed_others.files,
    "vectors": speed_others.vectors,
    "search": speed_others.search,
    "build": speed_others.build,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, known in {"shapes": SHAPES, "engines": BUILT_IN, "parts": BY_ENGINE | BY_SHAPE}.items():
        parser.add_argument(f"--{name}", nargs="*", choices=known, default=list(known))
    parser.add_argument(
        "--peers", type=Path, nargs=2, metavar=("VENV", "SCRIPTS"), help="run the peers on the first shape"
    )
    given = parser.parse_args()
    results = defaultdict(list)

    def record(part: str, row: dict[str, object]) -> None:
        results[part].append(row)
        print(part, {key: str(value) for key, value in row.items()}, file=sys.stderr, flush=True)

    for shape in given.shapes:
        with tempfile.TemporaryDirectory() as name:
            os.environ["SVMGATE_CACHE"] = name
            sizes = tables(shape, Path(name))
            for engine in given.engines:
                case = speed_engines.Case(engine, *sizes)
                for part in (part for part in BY_ENGINE if part in given.parts):
                    record(part, {"table": shape, "engine": engine} | BY_ENGINE[part](case))
            for part in (part for part in BY_SHAPE if part in given.parts):
                record(part, {"table": shape} | BY_SHAPE[part](*sizes))
            if given.peers and shape == given.shapes[0]:
                for row in speed_peers.beside(*given.peers, sizes[1]):
                    record("peers", row)
    for part, rows in results.items():
        print(f"{part}\n")
        print_table(rows)


if __name__ == "__main__":
    main()
