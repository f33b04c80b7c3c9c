"""The part of `speed` that runs conifer and HGQ2, with the sparse core that `front` picks for each design."""

from collections.abc import Iterator
from pathlib import Path

import svmgate
from benchmarks import peers
from benchmarks.common import split
from benchmarks.front import compare
from benchmarks.shapes import Table
from benchmarks.speed_engines import Row


def beside(environment: Path, scripts: Path, table: Table) -> Iterator[Row]:
    for peer in peers.SCRIPTS:
        (folder := table.path.with_name(peer)).mkdir()
        points, cost = peers.run(environment, scripts, peer, table.path, folder)
        matches = compare(points, *split(str(table.path)))
        for (match, model), mhz in zip(matches, peers.clocks(folder), strict=True):
            yield {
                "peer": peer,
                "all its designs": cost,
                "accuracy % @ cells, theirs: ours": match,
                "their MHz": f"{mhz:.0f}" if mhz else "too large",
                "our MHz": f"{svmgate.synthesize(model, 'hx8k')['fmax_mhz']:.0f}" if model else "",
            }
