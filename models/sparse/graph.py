"""The network while it is trained: a fixed number of slots, each a signal."""

from typing import NamedTuple

import numpy as np

from svmgate.base.arrays import Array
from svmgate.base.compiled import compiled

# Roles. A role of 0 or more is a support vector, and names the class that it votes against.
INPUT, FREE, HIDDEN = -3, -2, -1
# The table of a LUT that repeats its first source.
COPY = 0xAAAA
# LUTs in a row before the first registers.
MAX_DEPTH = 3
# A support vector takes its own cell and one in its class's counter.
VECTOR_PRICE = 2


class Graph(NamedTuple):
    """Slot 0 is the constant 0, slots below `first` are inputs, and the rest are LUTs or free.

    An input costs `price` cells once something reads it. `tidy` derives the fields from `depth` on.
    """

    first: int
    sources: Array
    tables: Array
    role: Array
    price: Array
    depth: Array  # LUTs on the longest path from the input bits, this one included
    height: Array  # LUTs on the longest path to a vote, this one not included
    readers: Array
    reader: Array  # one of the readers
    owned: Array  # the cells that would go if this signal went
    order: Array  # the LUTs, sources first, up to a 0


@compiled
def tidy(graph: Graph) -> int:
    """Free the LUTs that no vote depends on, derive the rest of the graph and return its cells."""
    sources, role, order = graph.sources, graph.role, graph.order
    height, readers = graph.height, graph.readers
    depth, owned, reader, price = graph.depth, graph.owned, graph.reader, graph.price
    count = 0
    for slot in range(len(role)):
        readers[slot], height[slot] = 0, 0
        if role[slot] >= 0:
            order[count] = slot
            count += 1
    # Breadth first from the votes: once to count the readers, once to list each LUT after all of them.
    vectors, at = count, 0
    while at < count:
        for pin in range(4):
            source = sources[order[at], pin]
            if readers[source] == 0 and source >= graph.first:
                order[count] = source
                count += 1
            readers[source] += 1
            reader[source] = order[at]
            owned[source] = readers[source]
        at += 1
    listed = vectors
    for at in range(count):
        for pin in range(4):
            source = sources[order[at], pin]
            height[source] = max(height[source], height[order[at]] + 1)
            owned[source] -= 1
            if owned[source] == 0 and source >= graph.first:
                order[listed] = source
                listed += 1
    for at in range(count // 2):
        order[at], order[count - 1 - at] = order[count - 1 - at], order[at]
    order[count] = 0

    cells = 0
    for slot in range(len(role)):
        owned[slot] = VECTOR_PRICE if role[slot] >= 0 else price[slot]
        if readers[slot] or role[slot] >= 0:
            cells += owned[slot]
        elif role[slot] == HIDDEN:
            role[slot] = FREE
    for at in range(count):
        node = order[at]
        depth[node] = 0
        for pin in range(4):
            source = sources[node, pin]
            depth[node] = max(depth[node], depth[source] + 1)
            owned[node] += owned[source] * (readers[source] == 1)
    return cells


@compiled
def redirect(graph: Graph, old: int, new: int, invert: bool | np.bool_) -> None:
    """Make every reader of `old` but `new` itself read `new`, or its inverse."""
    sources, tables = graph.sources, graph.tables
    for node in range(graph.first, len(tables)):
        for pin in range(4):
            if sources[node, pin] == old and node != new:
                sources[node, pin] = new
                if invert:
                    table = 0
                    for address in range(16):
                        table |= (tables[node] >> (address ^ 1 << pin) & 1) << address
                    tables[node] = table
