"""The `Fastfood` transformer beside dense random features: kernel error, speed and memory."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.common import IMAGES, best_time, print_table
from svmgate import Fastfood

# d, n, and the slides' ratios of speed and memory.
SLIDES = [(1024, 16384, 24, 256), (4096, 32768, 90, 1024), (8192, 65536, 200, 2048)]
rng = np.random.default_rng(0)


def dense_features(matrix, rows):
    phases = rows @ matrix
    return np.hstack([np.cos(phases), np.sin(phases)]) / np.sqrt(phases.shape[1], dtype=phases.dtype)


def kernel_error(d=64, draws=8):
    rows, gamma = rng.standard_normal((150, d)), 0.5 / d
    exact, pairs = rbf_kernel(rows, gamma=gamma), np.triu_indices(len(rows), 1)
    methods = {
        "dense Gaussian matrix": lambda n, _: dense_features(rng.normal(0, (2 * gamma) ** 0.5, (d, n)), rows),
        "Fastfood": lambda n, seed: Fastfood(2 * n, gamma, seed).fit_transform(rows),
        "Fastfood, multiplier-free": lambda n, seed: Fastfood(2 * n, gamma, seed, True).fit_transform(rows),
    }
    sizes, table = 2 ** np.arange(6, 15), []
    figure, panel = plt.subplots(figsize=(6.5, 4), layout="constrained")
    for name, method in methods.items():
        errors = []
        for n in sizes:
            features = (method(int(n), seed) for seed in range(draws))
            errors.append(np.sqrt(np.mean([(z @ z.T - exact)[pairs] ** 2 for z in features])))
        panel.loglog(sizes, errors, marker="o", label=name)
        slope = np.polyfit(np.log(sizes), np.log(errors), 1)[0]
        shown = {f"n = {n}": f"{error:.4f}" for n, error in zip(sizes[::2], errors[::2], strict=True)}
        table.append({"RMS kernel error": name, **shown, "slope": f"{slope:.2f}"})
    panel.loglog(sizes, sizes**-0.5, "k:", label=r"$1/\sqrt{n}$")
    panel.set(xlabel="frequencies, n", ylabel="RMS error of the kernel", title=f"RBF kernel at d = {d}")
    panel.legend()
    panel.grid(alpha=0.3)
    figure.savefig(IMAGES / "fastfood-error.png", dpi=110)
    print_table(table)


def one_vector():
    table = []
    for d, n, speed, memory in SLIDES:
        row = rng.standard_normal((1, d), np.float32)
        fastfood = Fastfood(2 * n, 1 / d, 0).fit(row)
        # The product's speed does not depend on the values, so a few rows of them are repeated.
        matrix = np.tile(rng.standard_normal((256, d), np.float32), (n // 256, 1)).T
        ours, dense = (
            best_time(partial(fastfood.transform, row), 200),
            best_time(partial(dense_features, matrix, row), 9),
        )
        table.append({
            "d": d, "n": n, "Fastfood, us": f"{1e6 * ours:.0f}", "dense, us": f"{1e6 * dense:,.0f}",
            "speed-up": f"{dense / ours:.0f}", "slides' speed-up": speed,
            "Fastfood, kB": fastfood.map_.nbytes // 1000,
            "memory saved": matrix.nbytes // fastfood.map_.nbytes, "slides' memory saved": memory,
        })  # fmt: skip
    print_table(table)


def batches(d=1024, count=1000):
    table = []
    for dtype in (np.float32, np.float64):
        for components in (1024, 16384):
            rows = rng.standard_normal((count, d), dtype)
            pair = Fastfood(components, 1 / d, 0), RBFSampler(n_components=components, gamma=1 / d)
            ours, theirs = (best_time(partial(each.fit(rows).transform, rows)) for each in pair)
            table.append({
                "type": dtype.__name__, "n_components": components, "Fastfood, ms": f"{1e3 * ours:.1f}",
                "RBFSampler, ms": f"{1e3 * theirs:.1f}", "speed-up": f"{theirs / ours:.1f}",
            })  # fmt: skip
    print_table(table)


if __name__ == "__main__":
    kernel_error()
    one_vector()
    batches()
