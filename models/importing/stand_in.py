"""Hold what was read of an estimator against its own `predict`, and close any gap.

A mean of sigmoids, or a vote of SVMs with a gamma each, is not one SVM. The nearest one stands in for it.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmgate.base.arrays import Array, Floats
from svmgate.base.errors import CheckFailed
from svmgate.models.arithmetic.expansion import Expansion
from svmgate.models.fitting.precision import probe_rows
from svmgate.models.importing.blend import Member
from svmgate.models.importing.original import Original
from svmgate.models.importing.refit import Refit, with_threshold
from svmgate.models.lns.kernel.precision import NOISE, Check
from svmgate.models.reference import KernelReference, Svm
from svmgate.models.table import Table

log = logging.getLogger(__name__)

# Given rows and probes on which a lone SVM is compared with its own code.
SAMPLE_ROWS = 1000
# Probes on which a blend is compared, and on which a stand-in is measured.
TRIAL_ROWS = 4000
# The bounds on the probes that a stand-in learns from, and the kernel values or features that they may take.
FEWEST_LESSONS, MOST_LESSONS, LESSON_CELLS = 4000, 40_000, 1 << 24
# A stand-in that agrees on a smaller share of unseen probes is refused.
PROBE_FLOOR = 0.99
EXACT = 1 - 1e-6


def checked(original: Original, table: Table, min_agreement: float, seed: int) -> Original:
    """`original` if it answers as its own code does on `table` and on rows like those; else a stand-in."""
    if not (members := original.blend.members if original.blend else ()):
        return original
    sample, count = table, TRIAL_ROWS
    if len(members) == 1 and original.vectors is not None:
        sample, count = table.take(slice(None, None, -(-len(table) // SAMPLE_ROWS))), SAMPLE_ROWS
    given, mixed = (
        _trial(original, sample, EXACT),
        _trial(original, _probes(original, table, count, seed), EXACT),
    )
    if all(trial.meets(original.answers(trial.real)) for trial in (given, mixed)):
        return original

    log.info("The estimator is not one SVM, so the nearest is fitted to its answers")
    # Half of the allowance is left for rounding.
    given = replace(given, overall=(1 + min_agreement) / 2, each_class=(1 + min_agreement) / 2)
    best, merit = original, (False, -1.0)
    for candidate in _stand_ins(original, table, seed + 1):
        got, guessed = candidate.answers(given.real), candidate.answers(mixed.real)
        if (found := (given.meets(got), mixed.agreement(guessed)[0])) > merit:
            best, merit = candidate, found
        if merit >= (True, given.overall):
            break
    return replace(best, stands_in=True)


def unseen_trial(original: Original, table: Table, min_agreement: float, seed: int) -> Check:
    """Probes that had no part in making a stand-in, each mixed from rows of one class."""
    classes = None if original.output.task == "regression" else original.answers(original.values(table))
    probes = _probes(original, table, TRIAL_ROWS, seed + 2, classes)
    return _trial(original, probes, min(min_agreement, PROBE_FLOOR))


def require_close(original: Original, table: Table, min_agreement: float, seed: int) -> None:
    """Refuse a stand-in that falls short before any rounding."""
    given = replace(_trial(original, table, min_agreement), each_class=min_agreement)
    unseen = unseen_trial(original, table, min_agreement, seed)
    got, guessed = original.answers(given.real), original.answers(unseen.real)
    if not (given.meets(got) and unseen.meets(guessed)):
        overall, least = given.agreement(got)
        raise CheckFailed(
            f"the estimator is not one SVM, and the nearest agrees with its own predict on {overall:.2%} of "
            f"the given rows, {least:.2%} in the worst class and {unseen.agreement(guessed)[0]:.2%} of rows "
            "mixed from them. Give its members one scaler and one gamma, calibrate with ensemble=False, "
            "or accept less with --min-agreement"
        )


def _trial(original: Original, table: Table, agreement: float) -> Check:
    return Check(original.values(table), original.own_answers(table), agreement)


def _probes(original: Original, table: Table, count: int, seed: int, classes: Array | None = None) -> Table:
    """Rows mixed from the given ones. Words, gaps and whole numbers stay such, for the estimator to take."""
    count = min(count, max(LESSON_CELLS // table.values.shape[1], SAMPLE_ROWS))
    cells = probe_rows(table.values, count, seed, classes)
    rng = np.random.default_rng(seed)
    assert original.blend
    coded = {s.column for member in original.blend.members for s in member.fold.sources if s.codes}
    for column, seen in enumerate(table.values.T):
        if column not in coded and len(seen := seen[np.isfinite(seen)]):
            noise = rng.normal(0, NOISE * np.ptp(np.quantile(seen, [0.25, 0.75])), count)
            moved = np.clip(cells[:, column] + noise, seen.min(), seen.max())
            cells[:, column] = np.rint(moved) if (seen == np.rint(seen)).all() else moved
    return replace(table, values=cells)


def _stand_ins(original: Original, table: Table, seed: int) -> Iterator[Original]:
    """Single SVMs that may answer as the estimator does, the least changed first."""
    blend = original.blend
    assert blend
    if isinstance(original.svm, KernelReference):
        members = tuple(_moved(member, original, table, seed) for member in blend.members)
        whole = replace(blend, members=members).merged()
        original = replace(original, svm=whole.svm, vectors=whole.vectors)
    svm, expansion = original.svm, original.svm.expansion
    count = int(np.clip(LESSON_CELLS // len(expansion.weights), FEWEST_LESSONS, MOST_LESSONS))
    given = table.values[:: len(table) // count + 1]
    lessons = replace(table, values=np.vstack([given, _probes(original, table, count, seed).values]))
    items, answers = _items(svm, _points(original, lessons)), original.own_answers(lessons)

    def weighing(new: Expansion) -> Original:
        return replace(original, svm=replace(svm, expansion=new))

    if expansion.rule == "value":
        yield weighing(Refit(expansion, items).projected(expansion, answers[:, None]))
        return
    yield weighing(with_threshold(expansion, items, answers))
    refit = Refit(expansion, items)
    sums = blend.bias + sum(_sums(member, original, lessons) for member in blend.members)
    yield weighing(near := with_threshold(refit.projected(expansion, sums), items, answers))
    for rows in len(given), len(lessons):
        yield weighing(refit.taught(near, answers, len(given), rows))


def _moved(member: Member, original: Original, table: Table, seed: int) -> Member:
    """A member with steps of its own, with its support vectors as the steps of `original` would give them."""
    if member.fold.equals(original.fold) or not isinstance(member.svm, KernelReference):
        return member
    rows = _probes(original, table, TRIAL_ROWS, seed)
    own, shared = _points(replace(original, fold=member.fold), rows), _points(original, rows)
    change = np.linalg.lstsq(own - own.mean(axis=0), shared - shared.mean(axis=0))[0]
    vectors = (member.svm.vectors - own.mean(axis=0)) @ change + shared.mean(axis=0)
    features = shared.shape[1]
    svm = replace(member.svm, centre=np.zeros(features), scale=np.ones(features), vectors=vectors)
    return replace(member, fold=original.fold, svm=svm)


def _points(original: Original, table: Table) -> Floats:
    return original.points(original.values(table))


def _items(svm: Svm, points: Floats) -> Floats:
    return svm.kernel_values(points) if isinstance(svm, KernelReference) else points


def _sums(member: Member, original: Original, table: Table) -> Floats:
    points = _points(replace(original, fold=member.fold), table)
    return member.svm.expansion.sums(_items(member.svm, points)) @ member.mix
