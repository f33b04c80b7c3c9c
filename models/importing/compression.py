"""Teach an imported classifier to the `sparse` engine."""

from dataclasses import replace

import numpy as np

from svmgate.base.errors import BadInput, CheckFailed
from svmgate.models.fitting.problem import Problem
from svmgate.models.importing.original import Original, unrounded
from svmgate.models.lns.kernel.precision import Check, answers
from svmgate.models.model import Model
from svmgate.models.sparse import training
from svmgate.models.table import Table

HELD_BACK = 0.25


def compress_original(
    original: Original,
    table: Table,
    min_agreement: float | None,
    formats: dict[str, str],
    settings: training.Settings,
    seed: int,
) -> Model:
    """A sparse model of `original`, whose agreement is measured on rows that it did not learn from.

    With `min_agreement` it is the smallest that reaches it; without, the engine chooses the size.
    """
    if original.output.task == "regression":
        raise BadInput("only a model that answers with a class can be compressed")
    values, declared = original.values(table), original.declared(table, formats)
    fields = original.schema(values, declared, resolution=32)
    words = {
        str(index): f"{'s' if feature.signed else 'u'}{feature.width}"
        for index, feature in enumerate(fields.features)
        if feature.column in declared
    }
    y = original.expected(table)
    # An imputed value may lie between two of a sensor's words.
    rows = np.where([str(index) in words for index in range(values.shape[1])], np.rint(values), values)
    problem = Problem(Table(rows), y, replace(original.output, task="classification"), None, words, seed)
    learnt, held = problem.hold_back(HELD_BACK)
    trainer = training.Trainer(problem.take(learnt), settings, lambda rows: original.answers(rows.values))

    best, wanted = (0.0, 0.0), min_agreement or 0.0
    for student in [trainer.fit(settings.cells)] if min_agreement is None else trainer.ladder():
        schema = original.with_fields(student.schema, declared)
        model = replace(
            student, schema=schema, output=original.output, reference=original.reference(schema, values)
        )
        check = Check(unrounded(schema, values[held]), y[held], wanted, wanted)
        got = answers(model, check.real)
        overall, least = check.agreement(got)
        if check.meets(got):
            return model.with_notes(
                scores={"agreement": overall, "class_agreement": least, "held_back": len(held)}
            )
        best = max(best, (least, overall))
    raise CheckFailed(
        f"no compressed model reaches {wanted:.2%} agreement with the original: the best reaches "
        f"{best[1]:.2%} on held-back rows, and {best[0]:.2%} in the worst class"
    )
