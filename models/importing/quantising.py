"""Turn an imported model into integers, and refuse it if they answer differently."""

import logging
from dataclasses import dataclass, replace
from typing import Annotated

import msgspec
import numpy as np

from svmgate.base.arrays import Floats
from svmgate.base.errors import CheckFailed
from svmgate.models.fitting.fields import MAX_DECLARED_WIDTH, MAX_WIDTH
from svmgate.models.importing.original import Original, unrounded
from svmgate.models.importing.trials import unseen_trial
from svmgate.models.lns.kernel.precision import (
    KERNEL_FRACTION_BITS,
    WIDEST_PRODUCT,
    Check,
    Quantiser,
    answers,
    make_probes,
    probe_agreement,
    probe_check,
)
from svmgate.models.lns.kernel.ties import tied_rows
from svmgate.models.model import Model
from svmgate.models.schema import Feature, Schema
from svmgate.models.table import Table

log = logging.getLogger(__name__)

# Steps across the middle half of a real column.
RESOLUTIONS = (32, 64, 128, 256, 512, 1024, 4096)
# Probes are harder than real rows, so only a share this low on them refuses a model.
PROBE_FLOOR = 0.98
# A plane can part about this many rows for each feature, whatever their labels.
SEPARABLE = 2


@dataclass(frozen=True)
class Widths:
    """Settings that overrule the search."""

    fraction_bits: Annotated[int, msgspec.Meta(ge=2, le=KERNEL_FRACTION_BITS[-1])] | None = None
    product_bits: Annotated[int, msgspec.Meta(ge=4, le=WIDEST_PRODUCT)] | None = None


def quantise_original(
    original: Original, table: Table, min_agreement: float, formats: dict[str, str], widths: Widths, seed: int
) -> Model:
    """The narrowest model that agrees with `original` on `table`, with a margin for rows not seen."""
    values, declared = original.values(table), original.declared(table, formats)
    rows = Check(values, original.expected(table), min_agreement, min_agreement)
    own = unseen_trial(original, table, min_agreement, seed) if original.stands_in else None
    probes = make_probes(values, original.svm, rows.expected, seed)
    if len(values) < SEPARABLE * values.shape[1]:
        # Probes would keep the margins that the fit gave its own rows, and that other rows lack.
        shuffled = np.random.default_rng(seed).permuted(values, axis=0)
        probes[::2] = make_probes(shuffled, original.svm, rows.expected, seed)[1::2]
    margin = probe_agreement(min_agreement, len(table))
    rounding = Check(probes, original.answers(probes), (1 + margin) / 2)
    log.info("Measuring precision on %s rows and %s probes", f"{len(values):,}", f"{len(probes):,}")

    # The given rows may be many, and a format that passes the probes nearly always passes them too.
    # So they steer the search only when one of them, close to a boundary, fails that format.
    # Wide fields come last: they hold a long tail and the detail of the other rows at once.
    for strict, widest in (False, MAX_WIDTH), (True, MAX_WIDTH), (True, MAX_DECLARED_WIDTH):
        schema = _coarsest_schema(original, values, declared, widest, [rows] * strict + [rounding])
        reference, given = original.reference(schema, values), replace(rows, real=unrounded(schema, values))
        unseen = probe_check(reference, schema, unrounded(schema, probes), min_agreement, margin)
        has_ties = original.output.task == "anomaly" or (strict and reference.expansion.rule == "sign")
        ties = tied_rows(reference, given.real) if has_ties else None
        quantiser = Quantiser(reference, schema, original.output, unseen.real, ties)
        model = quantiser.narrowest([given] * strict + [unseen], **vars(widths), at_any_cost=strict)
        got = answers(model, given.real)
        overall, least = given.agreement(got)
        trial = replace(own, real=unrounded(schema, own.real)) if own else unseen
        on_probes = trial.agreement(answers(model, trial.real))[0]
        if given.meets(got) and on_probes >= min(min_agreement, PROBE_FLOOR):
            break
    else:
        raise CheckFailed(
            f"no format reaches {min_agreement:.2%} agreement with the original: "
            f"{model.settings['fraction_bits']} fraction bits reach {overall:.2%} on the given rows, "
            f"{least:.2%} in the worst class and {on_probes:.2%} on rows mixed from them"
        )
    return model.with_notes(
        scores={"agreement": overall, "class_agreement": least, "probe_agreement": on_probes}
    )


def _coarsest_schema(
    original: Original, values: Floats, declared: dict[int, Feature], widest: int, checks: list[Check]
) -> Schema:
    """The fields with which the float model passes `checks` on rounded rows, or else comes closest."""
    tried: dict[tuple[float, ...], tuple[list[tuple[bool, float]], Schema]] = {}
    for resolution in RESOLUTIONS:
        schema = original.schema(values, declared, resolution, widest)
        if (steps := tuple(feature.step for feature in schema.features)) in tried:
            continue
        reference, results = original.reference(schema, values), []
        for check in checks:
            got = reference.predict(schema.quantise(unrounded(schema, check.real)).astype(np.float64))
            results.append((check.meets(got), check.agreement(got)[0]))
        if all(met for met, _ in results):
            return schema
        tried[steps] = results, schema
    return max(tried.values(), key=lambda entry: entry[0])[1]
