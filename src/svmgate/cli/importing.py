"""`svmgate import`."""

from pathlib import Path
from typing import Annotated

import typer

from svmgate.cli import common, summary, train

File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A skops file, or a model of LIBSVM or LIBLINEAR.")
]
Data = Annotated[Path, typer.Option(help="Raw rows like those to come, with or without labels.")]
Range = Annotated[Path | None, typer.Option("--range", help="The file that svm-scale -s saved.")]
MinAgreement = Annotated[
    float | None, typer.Option(help="The share of rows, in each class too, that must agree. [default: 0.995]")
]
Compress = Annotated[
    bool, typer.Option("--compress", help="Teach the model to the far smaller sparse engine.")
]
Trust = Annotated[bool, typer.Option("--trust-pickle", help="Open a file that could run code.")]


def import_(
    file: File,
    data: Data,
    output: common.OutputFile,
    range_file: Range = None,
    label: common.LabelColumn = None,
    min_agreement: MinAgreement = None,
    compress: Compress = False,
    trust_pickle: Trust = False,
    input_format: common.InputFormats = None,
    seed: train.Seed = 0,
    sets: common.Sets = None,
    json: common.Json = False,
) -> None:
    """Make a model of an SVM or linear model that scikit-learn, LIBSVM or LIBLINEAR fitted."""
    common.protect(output, file, data, range_file)
    settings, formats = common.pairs(sets), common.pairs(input_format, "--input-format")
    from svmgate.conversion import import_file

    model = import_file(
        file,
        data,
        range_file=range_file,
        trust_pickle=trust_pickle,
        label=label,
        min_agreement=min_agreement,
        compress=compress,
        settings=settings,
        input_formats=formats,
        seed=seed,
    )
    model.save(output)
    notes, scores = model.notes, model.notes["scores"]
    result = {"engine": model.engine, **scores, "settings": model.settings, "model": output}
    result |= {key: notes.get(key) for key in ("estimate", "uncompressed", "data")}
    lines = summary.model_lines(model)
    if model.labels:
        held = f", both on {scores['held_back']:,} rows that it did not learn from" if compress else ""
        lines.append(f"{'':12}{scores['class_agreement']:.1%} in the class that agrees least{held}")
    if scores["stand_in"] and not compress:
        share = scores["probe_agreement"]
        lines.append(f"{'':12}{share:.1%} on new mixed rows; all against the estimator, which is not one SVM")
    lines.append(summary.estimate_line(notes["estimate"]))
    if whole := notes.get("uncompressed"):
        result["cells_saved"] = whole["cells"] - notes["estimate"]["cells"]
        lines.append(f"{'':12}against {summary.size(whole)} and {whole['interval']:g} clocks uncompressed")
    common.finish(result, json, lines)
