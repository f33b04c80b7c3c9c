"""The move that trains a LUT or a vote: replace one source and the table, or remove it.

The loss is a sum over rows, so one pass gives the loss of every candidate on every pin, each with its best
table. A move lowers the loss plus a `rent` for each cell.
"""

from typing import NamedTuple

import numpy as np

from svmgate.base.arrays import Array
from svmgate.base.compiled import compiled
from svmgate.models.sparse.flip import POWERS, Scratch, commit, weigh
from svmgate.models.sparse.graph import COPY, FREE, MAX_DEPTH, Graph, redirect, tidy
from svmgate.models.sparse.simd import BLOCK, count_bits, lowest_bit
from svmgate.models.sparse.window import Window, copy


class Candidates(NamedTuple):
    """Signals that might become a source of one LUT or vote, by block and column."""

    slots: Array
    sums: Array  # by block, the LUT's address and column: the draws of the rows where the candidate is 1
    totals: Array  # by address: the draws of all rows
    charges: Array  # the cells of a candidate that nothing reads yet; infinite for one that is barred


@compiled
def _draw(graph: Graph, window: Window, scratch: Scratch, drawn: Array, node: int) -> Candidates:
    entries, planes, width = scratch.entries, window.planes, window.words.shape[1]
    pins = graph.sources[node, : graph.sources.shape[1] * (node < graph.ballot)]
    counts = np.zeros(POWERS << len(pins), np.uint32)
    totals, negatives = np.zeros(1 << len(pins), np.int64), np.zeros(1 << len(pins), np.int64)
    for at in range(len(drawn)):
        row, amount, address = drawn[at, 0], drawn[at, 1], 0
        for pin in range(len(pins)):
            address |= (planes[np.uint64(pins[pin]), np.uint64(row >> 6)] >> (row & 63) & 1) << pin
        line = np.uint64(address * POWERS + lowest_bit(amount))
        entries[line, counts[line]] = 2 * width * row + (amount < 0)
        counts[line] += np.uint32(1)
        totals[np.uint64(address)] += amount
        negatives[np.uint64(address)] += min(amount, 0)

    # New LUTs take the lowest free slots, so the last blocks may be empty.
    last = graph.ballot - 1
    while graph.role[last] == FREE:
        last -= 1
    blocks, words = np.arange(last // BLOCK + 1), window.words.reshape(-1)
    sums = scratch.sums[: len(blocks)]
    slots, charges = np.empty((len(sums), BLOCK), np.int64), np.empty((len(sums), BLOCK), np.float32)
    role, depth, readers, owned = graph.role, graph.depth, graph.readers, graph.owned
    flipped, room = scratch.flipped, MAX_DEPTH - graph.height[node]
    for at in range(len(sums)):
        pick = np.random.randint(at, len(blocks))
        block, blocks[pick] = blocks[pick], blocks[at]
        columns = words[block * BLOCK // 64 :]
        for address in range(len(totals)):
            # A negative draw counts a candidate's zeros, and so gives one too many.
            sums[at, address].fill(negatives[address])
            for power in range(POWERS):
                own = address * POWERS + power
                count_bits(sums[at, address], columns, entries[own, : counts[own]], power)
        for bit in range(BLOCK):
            slot, column = min(BLOCK * block + bit, graph.ballot), bit % 16 * (BLOCK // 16) + bit // 16
            # A signal that the flip reaches would close a loop.
            readable = (slot < graph.ballot) & (role[slot] != FREE) & (flipped[slot] == slot)
            charge = owned[slot] * (readers[slot] == 0) if readable & (depth[slot] < room) else np.inf
            slots[at, column], charges[at, column] = slot, charge
    return Candidates(slots, sums, totals, charges)


@compiled
def _hangs_on(graph: Graph, slot: int, other: int) -> bool:
    """Whether `slot` is `other`, or would go with it."""
    while slot != other and graph.readers[slot] == 1 and slot < graph.ballot:
        slot = graph.reader[slot]
    return slot == other


@compiled
def _rewire(graph: Graph, found: Candidates, node: int, table: int, rent: float) -> tuple[int, int]:
    """Give a LUT its best source. Returns its best table, and the draws of the rows where that gives 1."""
    pins, owned, (slots, sums, totals, charges) = graph.sources[node], graph.owned, found
    best, best_pin, best_block, best_column = 0.0, -1, 0, 0
    for total in totals:
        best += min(total, 0)
    scores, zero = np.empty(BLOCK, np.int16), np.int16(0)
    for block in range(len(sums)):
        for pin in range(len(pins)):
            scores.fill(0)
            for address in range(len(totals)):
                if address >> pin & 1:
                    high, low = sums[block, address], sums[block, address ^ 1 << pin]
                    both = np.int16(totals[address] + totals[address ^ 1 << pin])
                    for column in range(BLOCK):
                        ones = np.int16(high[column] + low[column])
                        scores[column] += min(ones, zero) + min(np.int16(both - ones), zero)
            sole = graph.readers[pins[pin]] == 1
            saving = rent * owned[pins[pin]] * sole
            for column in range(BLOCK):
                if scores[column] < best + saving:
                    slot = slots[block, column]
                    score = scores[column] + rent * charges[block, column] - saving
                    if score < best and sole and _hangs_on(graph, slot, pins[pin]):
                        score += rent * owned[slot]
                    if score < best and slot != pins[pin]:
                        best, best_pin, best_block, best_column = score, pin, block, column

    paid = 0
    for address in range(64):
        own = address % len(totals)
        cost = totals[own]
        if best_pin >= 0:
            other = own ^ 1 << best_pin
            ones = sums[best_block, own, best_column] + sums[best_block, other, best_column]
            cost = ones if own >> best_pin & 1 else cost + totals[other] - ones
        # An address that no row has keeps its entry.
        if cost:
            table = table & ~(1 << address) | (cost < 0) << address
        paid += min(cost, 0) * (address == own)
    if best_pin >= 0:
        pins[best_pin] = slots[best_block, best_column]
        tidy(graph)
    return table, paid


@compiled
def _stand_in(graph: Graph, found: Candidates, node: int, rent: float, paid: int) -> tuple[int, bool]:
    """The signal to use instead of a LUT or of a vote's source, and whether inverted. -1 keeps it."""
    slots, sums, totals, charges = found
    best, signal, invert, total = paid + rent * graph.owned[node], -1, False, totals.sum()
    wire = rent * graph.price[node] * (node >= graph.ballot)
    # A constant silences some of the votes that read it, and those go.
    constants = np.array([0.0, total + wire])
    for vote in range(graph.ballot, len(graph.role)):
        if graph.sources[vote, 0] == node and graph.role[vote] >= 0:
            constants[graph.tables[vote] & 1] -= rent * graph.price[vote]
    for value in range(2):
        if constants[value] < best:
            best, signal, invert = constants[value], 0, value == 1
    ones = np.empty(BLOCK, np.int16)
    for block in range(len(sums)):
        ones.fill(0)
        for address in range(len(totals)):
            more = sums[block, address]
            for column in range(BLOCK):
                ones[column] += more[column]
        for column in range(BLOCK):
            slot, score = slots[block, column], min(ones[column], total - ones[column]) + wire
            if score < best:
                score += rent * (charges[block, column] + graph.owned[slot] * _hangs_on(graph, slot, node))
                if score < best:
                    best, signal, invert = score, slot, total - ones[column] < ones[column]
    return signal, invert


@compiled
def improve(graph: Graph, window: Window, scratch: Scratch, node: int, rent: float, tries: int) -> None:
    """Rewire a LUT up to `tries` times, or a vote once, and then remove it unless it earns its rent."""
    drawn, unit = weigh(graph, window, scratch, node)
    sources, table, rent = graph.sources[node], graph.tables[node], rent / unit
    before, paid = sources.copy(), 0
    found = _draw(graph, window, scratch, drawn, node)
    if node < graph.ballot:
        table, paid = _rewire(graph, found, node, table, rent)
        for _ in range(tries - 1):
            found = _draw(graph, window, scratch, drawn, node)
            table, paid = _rewire(graph, found, node, table, rent)
    else:
        for at in range(len(drawn)):
            paid += drawn[at, 1] * (scratch.state[drawn[at, 0] >> 6] >> (drawn[at, 0] & 63) & 1)
    signal, invert = _stand_in(graph, found, node, rent, paid)
    pins, changed = sources.copy(), signal >= 0 or table != graph.tables[node]
    if signal >= 0:
        pins.fill(0)
        pins[0], table = signal, COPY ^ -np.int64(invert)
    for pin in range(len(pins)):
        changed |= pins[pin] != before[pin]
    copy(sources, before)
    if changed:
        commit(graph, window, scratch, node, pins, table)
    if signal >= 0:
        if node < graph.ballot:
            redirect(graph, node, signal, invert)
        for vote in range(graph.ballot, len(graph.role)):
            if graph.sources[vote, 0] == 0 and graph.tables[vote] == COPY:
                graph.role[vote] = FREE
        tidy(graph)
