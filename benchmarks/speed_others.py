"""The parts of `speed` that are no one engine's."""

from collections.abc import Callable

import faiss
import numpy as np
import pandas as pd
import skops.io

import svmgate
from benchmarks.common import best_time
from benchmarks.processes import Cost, command
from benchmarks.shapes import Table
from benchmarks.speed_engines import Row, svc
from svmgate.data import read_dataset

QUERIES, K = 100, 10


def grown(name: str, run: Callable[[Table], Cost], tenth: Table, whole: Table) -> Row:
    less, cost = run(tenth), run(whole)
    return {f"`{name}`": cost, f"growth of `{name}`": cost.growth(less)}


def files(tenth: Table, whole: Table) -> Row:
    """Reading a table, and importing the SVC that was fitted on it."""

    def imported(table: Table) -> Cost:
        skops.io.dump(svc(table)[0], saved := table.path.with_suffix(".skops"))
        return command("import", saved, "--data", table.path, "-o", table.path.with_suffix(".imported"))

    less, seconds = (best_time(lambda path=table.path: read_dataset(path), 2) for table in (tenth, whole))
    return {
        "`read_dataset`, s": f"{seconds:.2f}",
        "growth": f"{seconds / less:.1f}",
        "`pandas.read_csv`, s": f"{best_time(lambda: pd.read_csv(whole.path), 2):.2f}",
        "support vectors": f"{len(svc(whole)[0].support_):,}",
        **grown("import", imported, tenth, whole),
        "`convert`, s": f"{best_time(lambda: svmgate.convert(svc(whole)[0], whole.X), 1):.1f}",
    }


def vectors(tenth: Table, whole: Table) -> Row:
    """The rows as embeddings, from the command line and, beside faiss's exact search, from Python."""
    base, queries = whole.X.astype(np.float32), whole.path.with_name("queries.npy")
    np.save(queries, base[:QUERIES])

    def index(table: Table) -> Cost:
        np.save(saved := table.path.with_suffix(".npy"), table.X.astype(np.float32))
        return command("index", saved, "-o", table.path.with_suffix(".index"))

    row = grown("index", index, tenth, whole)
    row |= grown(
        "query", lambda table: command("query", table.path.with_suffix(".index"), queries), tenth, whole
    )
    for name, kind in {"`EVPIndex`": svmgate.EVPIndex, "faiss": faiss.IndexFlatIP}.items():
        adding = best_time(lambda kind=kind: kind(base.shape[1]).add(base), 2)
        (built := kind(base.shape[1])).add(base)
        one, many = (
            best_time(lambda built=built, count=count: built.search(base[:count], K), 5) / count
            for count in (1, QUERIES)
        )
        row[f"{name}: add, ms / one query, µs / batched, µs"] = (
            f"{1e3 * adding:,.1f} / {1e6 * one:,.0f} / {1e6 * many:,.0f}"
        )
    return row


def search(tenth: Table, whole: Table) -> Row:
    def run(table: Table) -> Cost:
        return command("search", table.path, "-o", table.path.with_suffix(".front"), "--max-cells", 128)

    return grown("search", run, tenth, whole)


def build(tenth: Table, whole: Table) -> Row:
    """The whole flow for the ULX3S with no other option, and then again with nothing changed."""

    def run(table: Table) -> Cost:
        built[table] = command("build", table.path, "-o", table.path.with_suffix(".out"), "--board", "ulx3s")
        return built[table]

    built: dict[Table, Cost] = {}
    row, report = grown("build", run, tenth, whole), built[whole].result
    return row | {
        "again": run(whole),
        "engine": report["train"]["engine"],
        "accuracy": f"{report['train']['accuracy']:.1%}",
        "mismatches": f"{report['simulate']['mismatches']} of {report['simulate']['rows']:,}",
        "cells": f"{report['synth']['cells']:,}",
        "RAMs": report["synth"]["brams"],
        "MHz": f"{report['bitstream']['clock_mhz']:.0f}",
    }
