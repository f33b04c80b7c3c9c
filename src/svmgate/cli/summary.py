"""Results as lines for people."""

from typing import Any

from svmgate.units import si


def line(name: str, text: str) -> str:
    return f"{name:<12}{text}"


def size(use: dict[str, Any]) -> str:
    extras = [
        f", {use[key]} {words}{'s' * (use[key] > 1)}"
        for key, words in (("brams", "block RAM"), ("dsps", "DSP"))
        if use[key]
    ]
    return f"{use['cells']:,} cells{''.join(extras)}"


def model_lines(model: Any) -> list[str]:
    """The engine, why it was chosen, and the scores."""
    notes, scores = model.notes, model.notes.get("scores")
    settings = ", ".join(
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in model.settings.items()
        if value is not None
    )
    lines = [line("engine", model.engine + f" ({settings})" * bool(settings))]
    chosen = [point for point in notes.get("front", []) if point["chosen"]]
    for name, point in zip(("chosen", "next"), [*chosen, notes.get("runner_up")], strict=False):
        if point:
            lines.append(
                line(
                    name,
                    f"{point['engine']}: {point['accuracy']:.1%} on validation rows, about {size(point)}",
                )
            )
    if not scores:
        return lines
    rows = f"on {scores['rows']:,} {scores.get('scored_on', 'rows')}"
    if scores.get("rmse") is not None:
        lines.append(line("RMS error", f"{scores['rmse']:.4g} (float {scores['float_rmse']:.4g}) {rows}"))
    elif scores["accuracy"] is not None:
        lines.append(
            line("accuracy", f"{scores['accuracy']:.1%} (float {scores['float_accuracy']:.1%}) {rows}")
        )
    lines.append(line("agreement", f"{scores['agreement']:.1%} with the float model"))
    if scores.get("unknown_labels"):
        lines.append(
            line("unknown", f"{scores['unknown_labels']:,} rows have a label that training never saw")
        )
    if notes.get("vectors", 0) < notes.get("unpruned_vectors", 0):
        kept = f"{notes['vectors']:,} of {notes['unpruned_vectors']:,} support vectors"
        lines.append(line("pruned", f"to {kept}; the float model has them all"))
    return lines


def estimate_line(estimate: dict[str, Any]) -> str:
    return line("estimate", f"{size(estimate)} on iCE40, a result every {estimate['interval']:g} clock(s)")


def simulation_lines(result: dict[str, Any]) -> list[str]:
    rows = f"{result['mismatches']:,} of {result['rows']:,} rows"
    lines = [line("mismatches", f"{rows}, simulated at {result['level']} level")]
    if added := result.get("added_rows"):
        lines.append(line("added", f"{added:,} rows: field extremes, support vectors, rows near a decision"))
    if (compared := result.get("scores_compared")) is not None:
        text = f"{compared:,} internal scores, and the answers" if compared else "the answers only"
        lines.append(line("compared", text))
    latency = f"{result['latency_cycles']:,} clocks; a result every {result['interval_cycles']:g}"
    return [*lines, *_saturated(result), line("latency", latency)]


def _saturated(result: dict[str, Any]) -> list[str]:
    cells = result.get("saturated")
    return [line("saturated", f"{cells:,} cell(s) lay outside their input field")] if cells else []


def synthesis_lines(result: dict[str, Any]) -> list[str]:
    lanes = f" in {result['lanes']} lanes" * (result["lanes"] > 1)
    lines = [
        line("size", f"{size(result)}{lanes}, of the {result['device']}'s {result['capacity']['cells']:,}")
    ]
    if result["fmax_mhz"]:
        lines.append(line("clock", f"up to {result['fmax_mhz']:.1f} MHz, placed and routed"))
        lines.append(line("rate", f"{si(result['rate'])} results a second"))
    return lines


def build_lines(report: dict[str, Any], files: str) -> list[str]:
    clock = report["bitstream"]["clock_mhz"]
    *measured, rate = synthesis_lines(report["synth"])
    nanoseconds = report["simulate"]["latency_cycles"] * 1000 / clock
    return [
        *simulation_lines(report["simulate"]),
        *measured,
        f"{rate} at the board's {clock:g} MHz, each after {nanoseconds:,.0f} ns",
        line("files", files),
    ]
