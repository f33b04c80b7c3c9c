"""`svmgate generate`, `simulate` and `synth`."""

from pathlib import Path
from typing import Annotated

import typer

import svmgate
from svmgate.cli import common, summary


def generate(
    model: common.ModelFile,
    output: common.OutputFolder,
    vectors: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Also write these rows as hex files.")
    ] = None,
    name: Annotated[str, typer.Option(help="The prefix of the modules and files.")] = "svmgate",
    sets: common.Sets = None,
    json: common.Json = False,
) -> None:
    """Write a model's core as Verilog."""
    from svmgate.data import read_all

    loaded = svmgate.load(model).with_options(common.pairs(sets))
    facts = svmgate.generate(loaded, output, vectors=vectors and read_all(vectors, loaded).table, name=name)
    common.finish(facts, json, [f"Wrote the module {facts['top']} and core.json to {output}"])


def simulate(
    model: common.ModelFile,
    data: common.DataFile,
    level: Annotated[str, typer.Option(help="rtl, netlist or bitstream.")] = "rtl",
    board: common.BoardName = "icebreaker",
    label: common.LabelColumn = None,
    simulator: Annotated[
        str | None, typer.Option(help="iverilog or verilator. [default: by the run's length]")
    ] = None,
    waves: Annotated[Path | None, typer.Option(metavar="FILE", help="Save a VCD trace.")] = None,
    sets: common.Sets = None,
    json: common.Json = False,
) -> None:
    """Check the hardware against the model on every row, under random stalls."""
    from svmgate.data import read_all
    from svmgate.hardware import mismatch_message

    if waves:
        common.protect(waves, model, data)
    loaded = svmgate.load(model).with_options(common.pairs(sets))
    rows = read_all(data, loaded, label=label).table
    result = svmgate.simulate(loaded, rows, level=level, board=board, simulator=simulator, waves=waves)
    common.finish(result, json, summary.simulation_lines(result))
    if result["mismatches"]:
        typer.echo(common.plain(f"error: {mismatch_message(result)}"), err=True)
        raise typer.Exit(1)


def synth(
    model: common.ModelFile,
    device: Annotated[str, typer.Option(help="hx8k, up5k, ecp5-25k, ecp5-85k, xc3s or xc7.")] = "hx8k",
    place: Annotated[bool, typer.Option(help="Place and route, for the clock.")] = True,
    sets: common.Sets = None,
    json: common.Json = False,
) -> None:
    """Measure a core's size and clock."""
    result = svmgate.synthesize(svmgate.load(model).with_options(common.pairs(sets)), device, place=place)
    common.finish(result, json, summary.synthesis_lines(result))
