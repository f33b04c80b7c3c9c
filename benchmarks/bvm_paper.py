"""The experiments of the Bitvector Machine paper, on data made from its description.

`python -m benchmarks.bvm_paper` prints the accuracies and draws docs/img/bvm-paper.png.
"""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import svmgate
from benchmarks.common import IMAGES, print_table

Rows = tuple[np.ndarray, np.ndarray]
SEARCH_ROWS = 1500


def sample(
    centres: np.ndarray, labels: np.ndarray, each: int, bayes: float, rng: np.random.Generator
) -> Rows:
    """`each` rows from each Gaussian, as wide as makes the best possible accuracy `bayes`."""
    source = np.repeat(np.arange(len(centres)), each)
    noise = rng.normal(size=(len(source), centres.shape[1]))

    def excess(width: float) -> float:
        density = -cdist(centres[source] + width * noise, centres, "sqeuclidean") / (2 * width**2)
        best = np.argmax(
            [logsumexp(density[:, labels == label], axis=1) for label in np.unique(labels)], axis=0
        )
        return np.mean(best == labels[source]) - bayes

    return centres[source] + brentq(excess, 1e-3, 20, xtol=1e-3) * noise, labels[source]


def mixture(classes: int, gaussians: int, dimensions: int, rng: np.random.Generator) -> Rows:
    return sample(
        rng.random((classes * gaussians, dimensions)),
        np.arange(classes * gaussians) % classes,
        70,
        0.825,
        rng,
    )


def four_xors(dimensions: int, rng: np.random.Generator) -> Rows:
    """Each XOR lies on a random square side of the unit cube, and no two share a corner."""
    centres = np.repeat(rng.integers(2, size=(4, dimensions)), 4, axis=0).astype(float)
    for square in np.split(centres, 4):
        square[:, rng.choice(dimensions, 2, replace=False)] = [[0, 0], [1, 1], [0, 1], [1, 0]]
    if len(np.unique(centres, axis=0)) < len(centres):
        return four_xors(dimensions, rng)
    return sample(centres, np.tile([0, 0, 1, 1], 4), 70, 0.91, rng)


def parity(fill: float, rng: np.random.Generator) -> Rows:
    corners = rng.permutation(256)[: round(256 * fill), None] >> np.arange(8) & 1
    return sample(corners.astype(float), corners.sum(axis=1) % 2, 100, 0.91, rng)


def checkerboard(side: int, rng: np.random.Generator) -> Rows:
    points = rng.random((4000, 2))
    return points, (points * side).astype(int).sum(axis=1) % 2


def rbf(X: np.ndarray, y: np.ndarray) -> SVC:
    gammas = np.array([0.25, 1, 4, 16, 64]) / (X.shape[1] * X.var())
    search = GridSearchCV(SVC(), {"C": [1, 10], "gamma": gammas}, cv=3, refit=False)
    return SVC(**search.fit(X[:SEARCH_ROWS], y[:SEARCH_ROWS]).best_params_).fit(X, y)


METHODS = {
    "linear": lambda X, y: svmgate.train(X, y, engine="lns"),
    "RBF": rbf,
    "BVM": lambda X, y: svmgate.train(X, y, engine="bvm", settings={"bits": 1}),
    "multi-bit BVM": lambda X, y: svmgate.train(X, y, engine="bvm"),
}
DIMENSIONS = (2, 4, 8, 16, 32, 64, 128, 256)
# Title, what varies, its values, the data, and how many data sets each point is the mean of.
EXPERIMENTS = [
    ("Gaussian mixture, 2 classes", "dimensions", DIMENSIONS, lambda d, rng: mixture(2, 3, d, rng), 3),
    ("Gaussian mixture, 5 classes", "dimensions", DIMENSIONS, lambda d, rng: mixture(5, 5, d, rng), 1),
    ("Four planar XORs", "dimensions", DIMENSIONS[2:], four_xors, 2),
    ("Parity in 8 dimensions", "share of corners filled", (0.1, 0.25, 0.5, 0.75, 1.0), parity, 1),
    ("Checkerboard", "squares a side", (2, 4, 8, 16), checkerboard, 1),
]


def accuracies(rows: Rows, rng: np.random.Generator) -> Iterator[float]:
    """Each method trained on one half of the rows and scored on the other."""
    X, y = rows
    train, test = np.array_split(rng.permutation(len(X)), 2)
    for fit in METHODS.values():
        yield 100 * np.mean(fit(X[train], y[train]).predict(X[test]) == y[test])


def main() -> None:
    figure = Figure(figsize=(11, 6.4), layout="constrained")
    *panels, spare = figure.subplots(2, 3).flat
    for axes, (title, varied, values, make, repeats) in zip(panels, EXPERIMENTS, strict=True):
        rng = np.random.default_rng(0)
        results = np.mean(
            [[list(accuracies(make(value, rng), rng)) for value in values] for _ in range(repeats)], axis=0
        )
        print(title)
        print_table(
            [
                {varied: value, **dict(zip(METHODS, row.round(1), strict=True))}
                for value, row in zip(values, results, strict=True)
            ]
        )
        axes.plot(values, results, "o-", label=list(METHODS))
        axes.set(
            title=title,
            xlabel=varied,
            ylabel="test accuracy, %",
            xscale="linear" if make is parity else "log",
        )
        axes.set_xticks(values, map(str, values))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    spare.axis("off")
    spare.legend(*axes.get_legend_handles_labels(), loc="center")
    figure.savefig(IMAGES / "bvm-paper.png", dpi=90)


if __name__ == "__main__":
    main()
