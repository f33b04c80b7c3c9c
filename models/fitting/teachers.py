"""The floating-point model that labels made-up rows: an RBF SVM or a forest, by validation."""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal

from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.svm import SVC

from svmgate.base.arrays import Floats, Ints, thread_count
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.fitting.problem import Problem
from svmgate.models.fitting.scaling import scales
from svmgate.models.fitting.tuning import at_most, class_weights, climb, cross_validate
from svmgate.models.forest import ForestReference
from svmgate.models.machine import Reference
from svmgate.models.reference import KernelReference
from svmgate.models.schema import Schema

TeacherKind = Literal["svm", "forest"]
Learner = Callable[[Floats, Ints], Reference]

# The most rows, and the most cells of the table, for each job: these bound the time.
SEARCH = (3000, 1 << 19)
FIT = {"svm": (14_000, 1 << 22), "forest": (40_000, 1 << 23)}
SEARCH_TREES, TREES = 32, 128
# Features that an extremely randomised tree tries at each split.
SPLIT_FEATURES = 32
# Leaves in the whole forest, which bound the model file.
LEAVES = 1 << 19


def fit_teacher(problem: Problem, schema: Schema, kind: TeacherKind | None) -> tuple[Reference, float]:
    """The best teacher found, or the best of `kind`, and its merit on validation rows."""
    search = problem.for_search(_rows(problem, schema, *SEARCH))
    real = _real(search, schema)

    @cache
    def score(learn: Callable[..., Reference], *settings: object) -> float:
        return cross_validate(
            search, lambda train, valid: learn(*settings, real[train], search.y[train]).predict(real[valid])
        )

    found: dict[TeacherKind, tuple[float, Learner]] = {}
    if kind != "forest":
        standard = max((True, False), key=lambda standard: score(_svm, standard, 10.0, 1.0))
        by_gamma = partial(score, _svm, standard, 10.0)
        gamma = max(climb((1.0, 2.0, 4.0, 8.0), by_gamma), climb((1.0, 0.4, 0.1), by_gamma), key=by_gamma)
        C = max((10.0, 1.0, 100.0), key=lambda C: score(_svm, standard, C, gamma))
        found["svm"] = score(_svm, standard, C, gamma), partial(_svm, standard, C, gamma)
    if kind != "svm":
        grow = partial(_forest, problem.classes, problem.seed)
        shapes = [(ExtraTreesClassifier, 1), (RandomForestClassifier, 1), (ExtraTreesClassifier, 4)]
        shape = max(shapes, key=lambda shape: score(grow, SEARCH_TREES, *shape))
        found["forest"] = score(grow, SEARCH_TREES, *shape), partial(grow, TREES, *shape)
    kind = max(found, key=lambda name: found[name][0])
    merit, learn = found[kind]
    rows = at_most(problem, _rows(problem, schema, *FIT[kind]), "Training the teacher")
    return learn(_real(rows, schema), rows.y), merit


def _rows(problem: Problem, schema: Schema, rows: int, cells: int) -> int:
    return max(min(rows, cells // len(schema.features)), 20 * problem.classes)


def _real(problem: Problem, schema: Schema) -> Floats:
    """Unrounded levels within their fields, so that no wild value sets a column's scale."""
    return schema.real(problem.table).clip(0, (1 << schema.widths) - 1)


def _svm(standard: bool, C: float, gamma: float, real: Floats, y: Ints) -> Reference:
    centre, scale = real.mean(axis=0), scales(real, standard)
    svm = SVC(C=C, gamma=gamma, class_weight=class_weights(y)).fit((real - centre) * scale, y)
    return KernelReference(centre, scale, svm.support_vectors_, Expansion.of_svm(svm), gamma)


def _forest(classes: int, seed: int, trees: int, kind: type, leaf: int, real: Floats, y: Ints) -> Reference:
    forest = kind(
        trees,
        max_features=min(real.shape[1], SPLIT_FEATURES) if kind is ExtraTreesClassifier else "sqrt",
        min_samples_leaf=leaf,
        max_leaf_nodes=LEAVES // TREES,
        class_weight=class_weights(y),
        random_state=seed,
        n_jobs=thread_count(),
    )
    return ForestReference.of(forest.fit(real, y), classes)
