"""`bitstream`, `flash`, `emulate` and `prove`."""

import logging
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from svmgate.cli.common import BoardName, Json, ModelFile, OutputFile, Sets, finish, pairs, protect

log = logging.getLogger(__name__)


def bitstream(
    model: ModelFile,
    output: OutputFile,
    board: BoardName = "icebreaker",
    sets: Sets = None,
    json: Json = False,
) -> None:
    """Place and route a model's core and the serial bridge for a board."""
    from svmgate import deploy, load

    protect(output, model)
    loaded = load(model).with_options(pairs(sets))
    built, unit = deploy.bitstream(loaded, board, output), "windows" if loaded.front else "rows"
    lines = [
        f"{built['path']}: a bitstream for the {board}",
        f"size    {built['cells']:,} logic cells, {built['brams']} block RAMs, {built['dsps']} multipliers",
        f"clock   {built['clock_mhz']:g} MHz, of {built['fmax_mhz']:g} that timing allows",
        f"rate    {built['rate']:,.0f} {unit} a second in the core,"
        f" {built['serial_rate']:,.0f} over the line",
    ]
    finish(built, json, lines)


def flash(
    file: Annotated[Path, typer.Argument(metavar="BITSTREAM", help="What `bitstream` or `build` wrote.")],
    board: BoardName = "icebreaker",
    json: Json = False,
) -> None:
    """Put a bitstream on a board with its usual programmer."""
    from svmgate import deploy

    finish(deploy.flash(file, board), json, [f"Flashed {file} to the {board}"])


def emulate(model: ModelFile, board: BoardName = "icebreaker", sets: Sets = None, json: Json = False) -> None:
    """Serve a simulated board on a pseudo-terminal, whose path is printed, until stopped.

    SIGUSR1 power-cycles the board.
    """
    from svmgate import deploy, load

    emulator = deploy.emulate(load(model).with_options(pairs(sets)), board)
    with suppress(KeyboardInterrupt), emulator:
        signal.signal(signal.SIGUSR1, lambda *_: emulator.reset())
        finish({"port": emulator.port, "board": board}, json, [emulator.port])
        sys.stdout.flush()
        log.info("Serving a simulated %s: stop it with Ctrl-C", board)
        emulator.wait()


def prove(
    model: ModelFile,
    sets: Sets = None,
    seconds: Annotated[int, typer.Option(min=1, help="The time limit for each property.")] = 120,
    json: Json = False,
) -> None:
    """Prove that a model's core holds its outputs, loses and doubles no row, and recovers from reset."""
    from svmgate import deploy, load

    loaded = load(model).with_options(pairs(sets))
    proof = deploy.prove(loaded, seconds)
    scope = "Behind the front end, whatever it sends. A row is a window's features; `simulate` checks those."
    lines = [scope] if loaded.front else []
    for name, verdict in proof["properties"].items():
        outcome, clock = verdict["outcome"], verdict["clock"]
        if outcome == "undecided":
            outcome += f" after {clock} clocks" if clock else ""
            outcome += ": raise --seconds, or set fewer lanes"
        elif clock is not None:
            outcome += f" in clock {clock}"
        lines.append(f"{name:30}{outcome}")
    finish(proof, json, lines)
    if not proof["proved"]:
        raise typer.Exit(1)
