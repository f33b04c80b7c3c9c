"""Local search over the network: rewire a LUT, remove it, or add one.

The loss is a sum over rows, so one pass gives the exact loss of every way to replace one source of a
LUT, each with its best table. A move lowers the loss plus `rent` for each cell.
"""

import numpy as np

from svmgate.models.arrays import Array
from svmgate.models.sparse.graph import COPY, FREE, HIDDEN, INPUT, Graph, redirect, tidy
from svmgate.models.sparse.planes import kernel
from svmgate.models.sparse.simd import add_plane, sum_by_bit
from svmgate.models.sparse.window import Loss, Scratch, Window, commit, weigh

# Blocks of 64 signals tried as sources in one move.
BLOCKS = 6
BARRED = 1e30


@kernel
def _tally(graph: Graph, window: Window, scratch: Scratch, node: int, blocks: Array, sums: Array) -> None:
    """Sum the costs by the node's address, for each candidate that is 1; the last column takes all."""
    addresses, rows, costs = scratch.addresses, scratch.rows, scratch.costs
    addresses.fill(0)
    for pin in range(4):
        add_plane(addresses, window.planes[graph.sources[node, pin]], 1 << pin)
    counts, totals = np.zeros(16, np.uint64), np.zeros(16, np.int64)
    for row in range(len(costs)):
        address = addresses[row]
        rows[address, counts[address]] = row
        counts[address] += np.uint64(costs[row] != 0)
        totals[address] += costs[row]
    for address in range(16):
        sums[address, -1] = totals[address]
        for at in range(len(blocks)):
            out = sums[address, 64 * at : 64 * at + 64]
            sum_by_bit(out, scratch.words[blocks[at]], rows[address, : counts[address]], costs)


@kernel
def _best_table(sums: Array, table: int, pin: int, column: int) -> int:
    """The best table with candidate `column` on `pin`. An address that no row has keeps its entry."""
    for address in range(16):
        other = address ^ 1 << pin
        cost = sums[address, column] + sums[other, column]
        if not address >> pin & 1:
            cost = sums[address, -1] + sums[other, -1] - cost
        if cost:
            table = table & ~(1 << address) | (cost < 0) << address
    return table


@kernel
def improve(
    graph: Graph,
    window: Window,
    scratch: Scratch,
    loss: Loss,
    node: int,
    rent: float,
    slack: float,
    tries: int,
    nblocks: int,
) -> None:
    """Rewire `node` up to `tries` times, then remove it unless it earns its rent."""
    role, readers, owned, depth, reader = graph.role, graph.readers, graph.owned, graph.depth, graph.reader
    pins, slots, flipped = graph.sources[node], len(role), scratch.flipped
    now = weigh(graph, window, scratch, loss, node)
    blocks = np.arange(slots // 64)
    width = 64 * min(len(blocks), nblocks)
    sums, scores = np.empty((16, width + 1), np.int32), np.empty(width, np.int32)
    charges, owner = np.empty(width), np.empty(width, np.int64)
    changed = False
    for attempt in range(tries):
        for at in range(width // 64):
            other = np.random.randint(at, len(blocks))
            blocks[at], blocks[other] = blocks[other], blocks[at]
        _tally(graph, window, scratch, node, blocks[: width // 64], sums)
        for column in range(width):
            slot = 64 * blocks[column >> 6] + (column & 63)
            usable = (role[slot] == INPUT or role[slot] == HIDDEN) and flipped[slot] == slot
            usable = usable and depth[slot] + graph.height[node] < graph.max_depth
            charges[column] = (0.0 if readers[slot] else rent * owned[slot]) if usable else BARRED
            # A candidate that only this node's source keeps alive is not saved along with that source.
            while usable and readers[slot] == 1 and reader[slot] != node:
                slot = reader[slot]
            owner[column] = slot if usable and readers[slot] == 1 else -1

        best, best_pin, best_column = now + slack * np.random.random(), -1, 0
        for pin in range(4):
            scores.fill(0)
            for address in range(16):
                if address >> pin & 1:
                    high, low = sums[address], sums[address ^ 1 << pin]
                    total = np.int32(high[width] + low[width])
                    for column in range(width):
                        ones = np.int32(high[column] + low[column])
                        scores[column] += min(ones, np.int32(0)) + min(np.int32(total - ones), np.int32(0))
            saving = rent * owned[pins[pin]] * (readers[pins[pin]] == 1)
            for column in range(width):
                score = scores[column] + charges[column] - saving
                if score < best:
                    slot = 64 * blocks[column >> 6] + (column & 63)
                    score += rent * owned[slot] * (owner[column] == pins[pin])
                    if score < best and slot != pins[pin]:
                        best, best_pin, best_column = score, pin, column
        kept, table = 0, graph.tables[node]
        for address in range(16):
            kept += min(sums[address, width], 0)
            if sums[address, width]:
                table = table & ~(1 << address) | (sums[address, width] < 0) << address
        if best_pin >= 0 and best < kept + slack:
            table = _best_table(sums, table, best_pin, best_column)
            pins[best_pin] = 64 * blocks[best_column >> 6] + (best_column & 63)
            kept = 0
            for address in range(16):
                other = address ^ 1 << best_pin
                if address >> best_pin & 1:
                    ones = sums[address, best_column] + sums[other, best_column]
                    kept += min(ones, 0) + min(sums[address, width] + sums[other, width] - ones, 0)
            changed = True
            tidy(graph)
        changed |= table != graph.tables[node]
        graph.tables[node], now = table, kept

    # Removal: the node becomes a constant, or its readers take a candidate or its inverse.
    total = 0
    for address in range(16):
        total += sums[address, width]
    best, stand_in, invert = now + rent * owned[node], -1, False
    if best > 0:
        best, stand_in = 0.0, 0
    if role[node] == HIDDEN:
        if total < best:
            best, stand_in, invert = total, 0, True
        for column in range(width):
            slot = 64 * blocks[column >> 6] + (column & 63)
            if charges[column] < BARRED and role[slot] != FREE:
                ones = 0
                for address in range(16):
                    ones += sums[address, column]
                score = min(ones, total - ones) + 0.0
                if not readers[slot] or owner[column] >= 0 or (readers[slot] == 1 and reader[slot] == node):
                    score += rent * owned[slot]
                if score < best:
                    best, stand_in, invert = score, slot, total - ones < ones
    if stand_in >= 0:
        pins.fill(0)
        pins[0], graph.tables[node] = stand_in, COPY ^ 0xFFFF * invert
    if changed or stand_in >= 0:
        commit(graph, window, scratch, loss, node)
    if stand_in >= 0:
        redirect(graph, node, stand_in, invert)
        role[node] = FREE
        tidy(graph)


@kernel
def _insert(graph: Graph, window: Window, scratch: Scratch, recipes: Array, vector_share: float) -> int:
    """Add a LUT that changes no answer yet. Returns its slot, or 0 if the place drawn has no room."""
    role, sources, planes, depth = graph.role, graph.sources, window.planes, graph.depth
    new, count = graph.first, 0
    while new < len(role) and role[new] != FREE:
        new += 1
    while graph.order[count]:
        count += 1
    if new == len(role):
        return 0
    node, pin, kind = (
        graph.order[np.random.randint(0, max(count, 1))],
        np.random.randint(0, 4),
        np.random.random(),
    )
    old, pins = sources[node, pin], sources[new]
    pins.fill(0)
    graph.tables[new] = COPY
    if kind < vector_share or not count:
        old, role[new] = 0, np.random.randint(0, len(window.votes))
        for pin in range(2):
            other = sources[graph.order[np.random.randint(0, max(count, 1))], np.random.randint(0, 4)]
            pins[pin] = other
        graph.tables[new] = 0
    elif role[node] >= 0 and depth[node] < graph.max_depth and np.random.random() < 0.3:
        # The vector steps back behind a new one.
        old = pins[0] = node
        role[new], role[node] = role[node], HIDDEN
    else:
        everywhere = old > 0 and np.random.random() < 0.3
        height = graph.height[old] if everywhere else graph.height[node] + 1
        if old >= graph.first and not everywhere and graph.readers[old] > 1 and np.random.random() < 0.5:
            for at in range(4):
                pins[at] = sources[old, at]
            graph.tables[new] = graph.tables[old]
        elif old < graph.first and recipes[old, 4]:
            for at in range(4):
                pins[at] = recipes[old, at]
            graph.tables[new] = recipes[old, 4]
        elif depth[old] + height < graph.max_depth:
            pins[0] = old
        else:
            return 0
        role[new] = HIDDEN
        sources[node, pin] = new
        if everywhere:
            redirect(graph, old, new, np.bool_(False))
    for word in range(planes.shape[1]):
        planes[new, word] = planes[old, word]
    hidden = new if role[new] == HIDDEN else old
    if hidden:
        column, bit = scratch.words[hidden >> 6], 1 << (hidden & 63)
        for row in range(len(column)):
            column[row] &= ~bit
        add_plane(column, planes[hidden], bit)
    tidy(graph)
    return new


@kernel
def sweep(
    graph: Graph,
    window: Window,
    scratch: Scratch,
    loss: Loss,
    recipes: Array,
    seed: int,
    moves: int,
    budget: float,
    rent: float,
    slack: float,
    growth: float,
    nblocks: int,
    tries: int,
) -> float:
    """Make `moves` moves, steering the rent so that the network stays at `budget`. Returns the rent."""
    np.random.seed(seed)
    node = np.random.randint(graph.first, len(graph.role))
    cells = tidy(graph)
    for move in range(moves):
        if move % 8 == 0:
            cells = tidy(graph)
        excess = min(max((cells - budget) / (2 + 0.02 * budget), -1.0), 1.0)
        rent = max(rent * (1 + 0.1 * excess / (20 + budget)), 256.0)
        asked = rent * (1 + 0.5 * excess)
        if np.random.random() < growth or not graph.order[0]:
            new = _insert(graph, window, scratch, recipes, 0.25)
            if new:
                improve(graph, window, scratch, loss, new, asked, 0.0, tries, nblocks)
        else:
            node = _next_lut(graph, node)
            improve(graph, window, scratch, loss, node, asked, slack * rent, np.int64(1), nblocks)
    return rent


@kernel
def _next_lut(graph: Graph, node: int) -> int:
    for _ in range(len(graph.role)):
        node = node + 1 if node + 1 < len(graph.role) else graph.first
        if graph.role[node] != FREE:
            break
    return node
