"""From a set of inputs to a graph that can be trained, and from that graph to a machine."""

import numpy as np

from svmgate.base.arrays import Ints
from svmgate.models.sparse.graph import FREE, INPUT, Graph, tidy
from svmgate.models.sparse.inputs import Inputs
from svmgate.models.sparse.machine import SparseMachine

Pairs = list[tuple[int, int]]


def grown_graph(inputs: Inputs, luts: int, old: Graph | None = None) -> Graph:
    """A graph with room for `luts` LUTs, which holds those of `old`."""
    slots = max(inputs.slots + (luts // 64 + 1) * 64, len(old.role) if old else 0)
    sources = np.zeros((slots, 4), np.int64)
    tables, role, price, depth, height, readers, reader, owned, order = np.zeros((9, slots), np.int64)
    role[: len(inputs)], role[len(inputs) :] = INPUT, FREE
    price[: len(inputs)], price[len(inputs) :] = [len(inputs.chain(at)) for at in range(len(inputs))], 1
    # A wide threshold counts as one level: it may slow the clock, but it is never out of reach.
    depth[: len(inputs)] = price[: len(inputs)] > 0
    if old:
        for array, before in ((sources, old.sources), (tables, old.tables), (role, old.role)):
            array[: len(before)] = before
    graph = Graph(inputs.slots, sources, tables, role, price, depth, height, readers, reader, owned, order)
    tidy(graph)
    return graph


def recipes(inputs: Inputs) -> Ints:
    """For each threshold of one LUT, four inputs and a table: a start for a LUT that may then change."""
    known = {(*inputs.taps(index),): index for index in range(len(inputs))}
    found = np.zeros((inputs.slots, 5), np.int64)
    for index in range(len(inputs)):
        chain = inputs.chain(index)
        if len(chain) == 1 and all((tap,) in known for tap in chain[0][0]):
            taps, found[index, 4] = chain[0]
            found[index, : len(taps)] = [known[(tap,)] for tap in taps]
    return found


def to_machine(graph: Graph, inputs: Inputs, classes: int) -> SparseMachine:
    used = (np.flatnonzero(graph.readers[1 : graph.first]) + 1).tolist()
    taps = sorted({tap for index in used for tap in inputs.taps(index)})
    tap_signals = {tap: 1 + at for at, tap in enumerate(taps)}
    luts: list[list[int]] = []

    def add(sources: list[int], table: int) -> int:
        luts.append([*sources, *[0] * (4 - len(sources)), table])
        return len(taps) + len(luts)

    signals = {0: 0}
    for index in used:
        carry: list[int] = []
        for group, table in inputs.chain(index):
            carry = [add(carry + [tap_signals[tap] for tap in group], table)]
        signals[index] = carry[0] if carry else tap_signals[inputs.taps(index)[0]]
    nodes = graph.order[: graph.order.argmin()].tolist()
    for node in nodes:
        signals[node] = add([signals[source] for source in graph.sources[node].tolist()], graph.tables[node])
    return _machine(classes, taps, luts, [(signals[n], graph.role[n]) for n in nodes if graph.role[n] >= 0])


def constant_machine(classes: int, label: int) -> SparseMachine:
    """The smallest machine, which always answers `label`."""
    return _machine(classes, [], [[0, 0, 0, 0, 0xFFFF]], [(1, other) for other in range(label)])


def _machine(classes: int, taps: Pairs, luts: list[list[int]], votes: Pairs) -> SparseMachine:
    rows = np.array(luts, np.int64).reshape(-1, 5)
    tap_rows, vote_rows = (np.array(pairs, np.int64).reshape(-1, 2) for pairs in (taps, votes))
    return SparseMachine(classes, tap_rows, rows[:, :4].copy(), rows[:, 4].copy(), vote_rows)
