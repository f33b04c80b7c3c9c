"""From sensor readings to a board: build a bitstream, then check the board's answers against the model's.

The readings are the scanned digits 0 to 2 that come with scikit-learn (Alpaydin and Kaynak, from the
UCI repository): 64 cells, each a count of inked pixels from 0 to 16.

    python examples/sensor_to_board.py OUT                 # on a simulated iCEBreaker
    python examples/sensor_to_board.py OUT /dev/ttyUSB1    # flashes a real one
"""

import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import svmgate

BOARD = "icebreaker"
NEW_ROWS = 10


def main(folder: Path, port: str | None) -> None:
    X, y = load_digits(n_class=3, return_X_y=True)
    folder.mkdir(parents=True, exist_ok=True)
    header = ",".join([*(f"cell{index}" for index in range(64)), "digit"])
    np.savetxt(folder / "log.csv", np.c_[X, y][:-NEW_ROWS], "%d", ",", header=header, comments="")

    # Declared as 5-bit words, the counts go into the core as they are: a sensor could be wired to it.
    report = svmgate.build(folder / "log.csv", folder, board=BOARD, engine="lns", input_formats={"*": "u5"})
    print(f"{report['train']['accuracy']:.1%} accurate in {report['synth']['cells']} cells")
    print(f"The report is {folder / 'report.html'}")

    model, readings = svmgate.load(folder / "model.safetensors"), X[-NEW_ROWS:]
    with ExitStack() as stack:
        if port is None:
            port = stack.enter_context(svmgate.emulate(model, BOARD)).port
        else:
            svmgate.flash(folder / "bitstream.bin", BOARD)
        answers = stack.enter_context(svmgate.Board(model, port)).predict(readings)
    print("written:", *y[-NEW_ROWS:])
    print("board:  ", *answers)
    if not np.array_equal(answers, model.predict(readings)):
        sys.exit("The board's answers differ from the model's")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) == 3 else None)
