"""`svmgate predict`."""

import json as json_module
import sys
from collections import Counter
from typing import Annotated

import typer

from svmgate.cli import common

SURPRISES = {
    "missing": "missing cells took their column's code",
    "unseen": "cells of an unseen category were taken as missing",
    "saturated": "values outside their field were saturated",
}


def predict(
    model: common.ModelFile,
    data: common.DataFile,
    on: Annotated[str, typer.Option(help="golden, float, sim or board.")] = "golden",
    port: Annotated[str | None, typer.Option(help="The board's serial port.")] = None,
    label: common.LabelColumn = None,
    array: common.ArrayName = None,
    json: common.Json = False,
) -> None:
    """Print one answer a line, for each row or window in order."""
    from svmgate import load, predict_file

    rows, counts, texts = 0, Counter[str](), dict[object, str]()
    for answers, surprises in predict_file(load(model), data, on=on, port=port, label=label, array=array):
        # Answers are printed as they come, so that a file of any length takes little memory.
        if json and answers.dtype.kind == "f":
            answers = answers.astype(object)
            answers[answers != answers] = None
        if json:
            sys.stdout.write((", " if rows else '{"answers": [') + json_module.dumps(answers.tolist())[1:-1])
        elif answers.ndim > 1:
            sys.stdout.writelines(" ".join(map(str, row)) + "\n" for row in answers.tolist())
        elif answers.dtype.kind == "f":
            print("\n".join(map(str, answers.tolist())).replace("nan", "?"))
        elif answers.dtype.kind in "UO":
            texts |= {word: common.plain(word) for word in set(answers.tolist()) - texts.keys()}
            print("\n".join(map(texts.__getitem__, answers.tolist())))
        else:
            print("\n".join(map(str, answers.tolist())))
        rows += len(answers)
        counts.update(surprises)
    if json:
        print("], " + json_module.dumps({"rows": rows, **counts})[1:])
    for key, words in SURPRISES.items():
        if counts[key]:
            print(f"{counts[key]:,} {words}", file=sys.stderr)
