"""A model and its build as HTML. Templates escape every value, so names and labels stay text."""

import math
import shlex
from collections.abc import Mapping
from functools import cache
from typing import Any

import jinja2

from svmgate.base.units import si
from svmgate.data import describe
from svmgate.models.model import Model
from svmgate.report import charts, facts

__all__ = ["card", "render"]


def render(model: Model, report: Mapping[str, Any]) -> str:
    """One HTML page, which loads nothing, for the report that `svmgate.build` returns."""
    scores, front, trace = report["train"], report["front"], report["waveform"]
    return (
        _templates()
        .get_template("report.html.j2")
        .render(
            report,
            **_about(model, scores),
            stages=facts.stages(model),
            classes=facts.classes(model, scores),
            plot=charts.front(front) if front else None,
            wave=charts.waveform(trace),
            data=describe(model.notes["data"]) if "data" in model.notes else [],
            grouped=model.notes.get("data", {}).get("split", {}).get("kind", "shuffled") != "shuffled",
            command_line=shlex.join(report["command"]),
        )
    )


def card(model: Model) -> str:
    """The model's essentials as an HTML fragment, for a notebook."""
    return _templates().get_template("card.html.j2").render(_about(model, model.notes.get("scores", {})))


def _about(model: Model, scores: Mapping[str, Any]) -> dict[str, Any]:
    return {"model": model, "scores": scores, "regression": model.output.task == "regression"}


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "count": "{:,.0f}".format,
        "short": "{:.4g}".format,
        "percent": facts.percent,
        "si": si,
    }
    templates.globals |= {"interval": facts.interval, "charts": charts, "sqrt": math.sqrt}
    return templates
