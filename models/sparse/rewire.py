"""The move that trains a LUT: replace one source and the table, or remove the LUT.

The loss is a sum over rows, so one pass gives the exact loss of every candidate on every pin, each with
its best table. A move lowers the loss plus a `rent` for each cell.
"""

from typing import NamedTuple

import numpy as np

from svmgate.base.arrays import Array
from svmgate.base.compiled import compiled
from svmgate.models.sparse.graph import COPY, FREE, HIDDEN, INPUT, MAX_DEPTH, Graph, redirect, tidy
from svmgate.models.sparse.simd import add_plane, sum_by_bit
from svmgate.models.sparse.window import Scratch, Window, commit, weigh

# Blocks of 64 signals that are drawn as candidates for one move.
BLOCKS = 8


class Candidates(NamedTuple):
    """Signals that might become a LUT's source, by column."""

    slots: Array
    sums: Array  # by the LUT's address: the costs of the rows where the candidate is 1
    totals: Array  # by address: the costs of all rows
    charges: Array  # the rent of a candidate that nothing reads yet; infinite for one that is barred
    owners: Array  # the source of the LUT that alone keeps the candidate alive, or -1


@compiled
def _draw(graph: Graph, window: Window, scratch: Scratch, node: int, rent: float) -> Candidates:
    addresses, rows, costs, flipped = scratch.addresses, scratch.rows, scratch.costs, scratch.flipped
    role, readers, reader, depth, owned = graph.role, graph.readers, graph.reader, graph.depth, graph.owned
    addresses.fill(0)
    for pin in range(4):
        add_plane(addresses, window.planes[graph.sources[node, pin]], 1 << pin)
    counts, totals = np.zeros(16, np.uint64), np.zeros(16, np.int64)
    for row in range(len(costs)):
        address = addresses[row]
        rows[address, counts[address]] = row
        counts[address] += np.uint64(costs[row] != 0)
        totals[address] += costs[row]

    blocks = np.arange(len(scratch.words))
    width = 64 * min(len(blocks), BLOCKS)
    slots, owners = np.empty(width, np.int64), np.empty(width, np.int64)
    sums, charges = np.empty((16, width), np.int32), np.empty(width)
    for at in range(width // 64):
        drawn = np.random.randint(at, len(blocks))
        block, blocks[drawn] = blocks[drawn], blocks[at]
        for address in range(16):
            out = sums[address, 64 * at : 64 * at + 64]
            sum_by_bit(out, scratch.words[block], rows[address, : counts[address]], costs)
        for column in range(64 * at, 64 * at + 64):
            slot = slots[column] = 64 * block + column % 64
            charges[column], owners[column] = np.inf, -1
            # A signal that the LUT's own flip reaches would close a loop.
            readable = (role[slot] == INPUT or role[slot] == HIDDEN) and flipped[slot] == slot
            if readable and depth[slot] + graph.height[node] < MAX_DEPTH:
                charges[column] = 0.0 if readers[slot] else rent * owned[slot]
                while readers[slot] == 1 and reader[slot] != node:
                    slot = reader[slot]
                owners[column] = slot if readers[slot] == 1 else -1
    return Candidates(slots, sums, totals, charges, owners)


@compiled
def _rewire(graph: Graph, found: Candidates, node: int, rent: float) -> int:
    """Give `node` its best source and table. Returns the costs of the rows where it is then 1."""
    pins, owned, (slots, sums, totals, charges, owners) = graph.sources[node], graph.owned, found
    best, best_pin, best_column = 0.0, -1, 0
    for total in totals:
        best += min(total, 0)
    scores = np.empty(len(slots), np.int32)
    for pin in range(4):
        scores.fill(0)
        for address in range(16):
            if address >> pin & 1:
                high, low = sums[address], sums[address ^ 1 << pin]
                both = np.int32(totals[address] + totals[address ^ 1 << pin])
                for column in range(len(slots)):
                    ones = np.int32(high[column] + low[column])
                    scores[column] += min(ones, np.int32(0)) + min(np.int32(both - ones), np.int32(0))
        saving = rent * owned[pins[pin]] * (graph.readers[pins[pin]] == 1)
        for column in range(len(slots)):
            score = scores[column] + charges[column] - saving
            if score < best and slots[column] != pins[pin]:
                score += rent * owned[slots[column]] * (owners[column] == pins[pin])
                if score < best:
                    best, best_pin, best_column = score, pin, column

    paid, table = 0, graph.tables[node]
    for address in range(16):
        cost = totals[address]
        if best_pin >= 0:
            other = address ^ 1 << best_pin
            ones = sums[address, best_column] + sums[other, best_column]
            cost = ones if address >> best_pin & 1 else cost + totals[other] - ones
        # An address that no row has keeps its entry.
        if cost:
            table = table & ~(1 << address) | (cost < 0) << address
        paid += min(cost, 0)
    graph.tables[node] = table
    if best_pin >= 0:
        pins[best_pin] = slots[best_column]
        tidy(graph)
    return paid


@compiled
def _stand_in(graph: Graph, found: Candidates, node: int, rent: float, paid: int) -> tuple[int, bool]:
    """The signal to use instead of `node`, and whether inverted; -1 if the node earns its rent."""
    slots, sums, totals, charges, owners = found
    readers, owned = graph.readers, graph.owned
    best, signal, invert = paid + rent * owned[node], -1, False
    if best > 0:
        best, signal = 0.0, 0
    if graph.role[node] == HIDDEN:
        total = totals.sum()
        if total < best:
            best, signal, invert = total, 0, True
        for column, slot in enumerate(slots):
            if charges[column] < np.inf and graph.role[slot] != FREE:
                ones = 0
                for address in range(16):
                    ones += sums[address, column]
                private = owners[column] >= 0 or (readers[slot] == 1 and graph.reader[slot] == node)
                score = min(ones, total - ones) + rent * owned[slot] * (private or not readers[slot])
                if score < best:
                    best, signal, invert = score, slot, total - ones < ones
    return signal, invert


@compiled
def improve(graph: Graph, window: Window, scratch: Scratch, node: int, rent: float, tries: int) -> None:
    """Rewire `node` up to `tries` times, then remove it unless it earns its rent."""
    pins = graph.sources[node]
    before = (pins[0], pins[1], pins[2], pins[3], graph.tables[node])
    weigh(graph, window, scratch, node)
    for _ in range(tries):
        found = _draw(graph, window, scratch, node, rent)
        paid = _rewire(graph, found, node, rent)
    signal, invert = _stand_in(graph, found, node, rent, paid)
    if signal >= 0:
        pins.fill(0)
        pins[0], graph.tables[node] = signal, COPY ^ 0xFFFF * invert
    if before != (pins[0], pins[1], pins[2], pins[3], graph.tables[node]):
        commit(graph, window, scratch, node)
    if signal >= 0:
        redirect(graph, node, signal, invert)
        graph.role[node] = FREE
        tidy(graph)
