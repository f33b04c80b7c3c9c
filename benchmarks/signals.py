"""From folders of recordings to bitstreams, beside FFT features and a forest in floating point.

    python -m benchmarks.signals [--whole] [--keep FOLDER] [SET ...]

`--whole` also simulates every test recording, which needs Verilator to be bearable.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import svmgate
from benchmarks import signal_sets
from benchmarks.common import best_time, print_table
from benchmarks.processes import command
from svmgate.recordings import read_recordings

WINDOWS = {"bearings": (2048, 2048), "activity": (128, 64), "spoken-digits": (8192, 8192)}
FFT_BANDS = 24


def fft_features(samples: np.ndarray, window: int, hop: int, frames: int) -> np.ndarray:
    """For each window, frame and channel: the logarithms of band powers, and the mean, least and greatest."""
    filled = np.pad(samples.astype(float), [(0, max(window - len(samples), 0)), (0, 0)], mode="edge")
    cut = np.lib.stride_tricks.sliding_window_view(filled, window, axis=0)[::hop]
    cut = cut[..., window % frames :].reshape(*cut.shape[:2], frames, -1)
    mean = cut.mean(axis=3, keepdims=True)
    power = np.abs(np.fft.rfft((cut - mean) * np.hanning(cut.shape[3]))) ** 2
    edges = np.unique(np.geomspace(1, power.shape[3], FFT_BANDS + 1).astype(int))[:-1]
    statistics = mean, cut.min(axis=3, keepdims=True), cut.max(axis=3, keepdims=True)
    return np.concatenate([np.log1p(np.add.reduceat(power, edges, axis=3)), *statistics], 3).reshape(
        len(cut), -1
    )


def float_pipeline(train: list[Any], test: list[Any], window: int, hop: int) -> float:
    """The test accuracy of a forest, with the frames that do best on every fourth training recording."""

    def table(recordings: list[Any], frames: int) -> tuple[np.ndarray, np.ndarray]:
        parts = [fft_features(samples, window, hop, frames) for samples, _ in recordings]
        return np.vstack(parts), np.repeat([label for _, label in recordings], list(map(len, parts)))

    def accuracy(fit: list[Any], scored: list[Any], frames: int) -> float:
        forest = RandomForestClassifier(200, random_state=0).fit(*table(fit, frames))
        return float(forest.score(*table(scored, frames)))

    fit = [one for at, one in enumerate(train) if at % 4]
    choices = [frames for frames in (1, 4, 16) if frames == 1 or window >= 16 * frames]
    return accuracy(train, test, max(choices, key=lambda frames: accuracy(fit, train[::4], frames)))


def faults(rate: float) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """What a broken sensor makes of a recording. The clipped one is driven to four times full scale."""
    rng = np.random.default_rng(0)

    def hum(x: np.ndarray) -> np.ndarray:
        phase = 2 * np.pi * (rng.choice([50, 60]) / rate * np.arange(len(x))[:, None] + rng.random())
        return x.std(axis=0) * (1.4 * np.sin(phase) + 0.01 * rng.normal(size=x.shape))

    return {
        "stuck": lambda x: 0 * x + x[len(x) // 2],
        "silent": lambda x: rng.integers(-1, 2, x.shape),
        "clipped": lambda x: np.clip(x * 2**17 / np.abs(x).max(), -(2**15), 2**15 - 1),
        "hum": hum,
    }


def run(name: str, folder: Path, whole: bool) -> Iterator[dict[str, object]]:
    signal_sets.write(name, folder)
    (window, hop), out = WINDOWS[name], folder / "out"
    cost = command(
        "build", folder / "train", "--test", folder / "test", "--window", window, "--hop", hop, "-o", out
    )
    report, model = cost.result, svmgate.load(out / "model.safetensors")
    train, test = (
        [(np.asarray(one.samples[:], float), one.label) for one in read_recordings(folder / side).items]
        for side in ("train", "test")
    )
    size, front, scores, checked = report["synth"], model.front, report["train"], report["simulate"]
    if whole:
        checked = svmgate.simulate(model, [samples for samples, _ in test])

    def share(change: Callable[[np.ndarray], np.ndarray], answer: str | None = None) -> str:
        hits = [model.predict(np.rint(change(samples))) == (answer or label) for samples, label in test]
        return f"{np.concatenate(hits).mean():.1%}"

    yield {
        "set": name,
        "test windows": f"{scores['windows']:,}",
        "accuracy": f"{scores['accuracy']:.1%}",
        "FFT and forest": f"{float_pipeline(train, test, window, hop):.1%}",
        "bands, frames": f"{len(front.bands)}, {front.windows.frames}",
        "cells": f"{size['cells']:,}",
        "block RAMs": size["brams"],
        "DSPs": size["dsps"],
        "samples a second": f"{size['rate'] * hop:,.0f}",
    }
    yield (
        {"set": name, "as recorded": share(np.copy, "?")}
        | {kind: share(fault, "?") for kind, fault in faults(front.rate).items()}
        | {"accuracy at 10% lower gain": share(lambda x: 0.9 * x)}
    )
    long = np.resize(train[0][0], (4_000_000 // front.channels, front.channels))
    seconds = best_time(lambda: model.predict(long))
    yield {
        "set": name,
        "`build`, s / MB": cost,
        "windows simulated": f"{checked['rows']:,}",
        "mismatches": checked["mismatches"],
        "`predict`, million values a second": f"{long.size / seconds / 1e6:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", choices=list(WINDOWS))
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--keep", type=Path, help="leave the recordings and the builds here")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            list(run(name, Path(given.keep or scratch, name), given.whole)) for name in given.sets or WINDOWS
        ]
    for table in zip(*rows, strict=True):
        print_table(table)


if __name__ == "__main__":
    main()
