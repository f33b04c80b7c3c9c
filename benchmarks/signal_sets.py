"""The public signal sets, written as users keep recordings: `python -m benchmarks.signal_sets FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.common import data_file

SETS = ("bearings", "activity", "spoken-digits")
# Sets that a logger would write as text, with their channels' names.
LOGGED = {"activity": ("acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z")}
# As `--group`, this finds the load, the person or the speaker in a file's name.
GROUP = r"(?:load|subject|speaker)\d+"


def write(name: str, folder: Path | str) -> None:
    """Write each recording to `folder/SIDE/LABEL/GROUP_NUMBER`, where the side is train or test."""
    with np.load(data_file(f"signals/{name}.npz")) as stored:
        recordings = np.split(stored["signal"], stored["offsets"][1:-1])
        rate = int(stored["rate"])
        rows = zip(recordings, stored["label"], stored["group"], stored["is_test"], strict=True)
    for number, (samples, label, group, is_test) in enumerate(rows):
        path = Path(folder, "test" if is_test else "train", label, f"{group}_{number:04}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if name in LOGGED:
            table = np.column_stack([np.arange(len(samples)) * 1000 / rate, samples])
            header = ",".join(["time_ms", *LOGGED[name]])
            np.savetxt(path.with_suffix(".csv"), table, "%.10g", ",", header=header, comments="")
        else:
            soundfile.write(path.with_suffix(".wav"), samples, rate, "PCM_16")


if __name__ == "__main__":
    for name in SETS:
        write(name, Path(sys.argv[1], name))
