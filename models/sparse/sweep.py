"""A run of moves on one window: LUTs are rewired in turn, and new ones are tried between them."""

import numpy as np

from svmgate.base.arrays import Ints
from svmgate.base.compiled import compiled
from svmgate.models.sparse.graph import COPY, FREE, HIDDEN, MAX_DEPTH, Graph, redirect, tidy
from svmgate.models.sparse.rewire import improve
from svmgate.models.sparse.window import TOTAL_WEIGHT, Scratch, Window, publish

# A cell must lower the mean loss by a millionth, however large the budget.
LEAST_RENT = TOTAL_WEIGHT * 1e-6
# Rewirings that a new LUT gets before it must earn its rent.
GRACE = 3


@compiled
def _insert(graph: Graph, window: Window, scratch: Scratch, recipes: Ints) -> int:
    """Add a LUT that changes no answer yet. Returns its slot, or 0 if the place drawn has no room."""
    role, sources, tables, order, depth = graph.role, graph.sources, graph.tables, graph.order, graph.depth
    new, count = graph.first, 0
    while new < len(role) and role[new] != FREE:
        new += 1
    if new == len(role):
        return 0
    while order[count]:
        count += 1
    node, pin = order[np.random.randint(0, max(count, 1))], np.random.randint(0, 4)
    old, pins = sources[node, pin], sources[new]
    pins.fill(0)
    tables[new] = COPY
    if np.random.random() < 0.25 or not count:
        # A support vector that does not vote yet.
        pins[0], pins[1] = old, sources[order[np.random.randint(0, max(count, 1))], np.random.randint(0, 4)]
        old, tables[new], role[new] = 0, 0, np.random.randint(0, len(window.votes))
    elif role[node] >= 0 and depth[node] < MAX_DEPTH and np.random.random() < 0.3:
        # A support vector steps back behind a new one.
        old = pins[0] = node
        role[new], role[node] = role[node], HIDDEN
    else:
        # A source is repeated for one reader or for all: by a twin where it is one LUT, else by a copy.
        everywhere = old > 0 and np.random.random() < 0.3
        height = graph.height[old] if everywhere else graph.height[node] + 1
        if old >= graph.first and not everywhere and graph.readers[old] > 1 and np.random.random() < 0.5:
            for at in range(4):
                pins[at], tables[new] = sources[old, at], tables[old]
        elif old < graph.first and recipes[old, 4]:
            for at in range(4):
                pins[at], tables[new] = recipes[old, at], recipes[old, 4]
        elif depth[old] + height < MAX_DEPTH:
            pins[0] = old
        else:
            return 0
        role[new], sources[node, pin] = HIDDEN, new
        if everywhere:
            redirect(graph, old, new, np.bool_(False))
    publish(window, scratch, new, old)
    publish(window, scratch, old, old)
    tidy(graph)
    return new


@compiled
def _next_lut(graph: Graph, node: int) -> int:
    for _ in range(len(graph.role)):
        node = node + 1 if node + 1 < len(graph.role) else graph.first
        if graph.role[node] != FREE:
            break
    return node


@compiled
def sweep(
    graph: Graph,
    window: Window,
    scratch: Scratch,
    recipes: Ints,
    seed: int,
    moves: int,
    growth: float,
    budget: float,
    rent: float,
) -> float:
    """Make `moves` moves, of which the share `growth` try a new LUT.

    The rent is steered so that the network stays at `budget` cells, and is returned.
    """
    np.random.seed(seed)
    node, excess = np.random.randint(graph.first, len(graph.role)), 0.0
    for move in range(moves):
        if move % 8 == 0:
            excess = min(max((tidy(graph) - budget) / (2 + 0.02 * budget), -1.0), 1.0)
        rent = min(max(rent * (1 + 0.1 * excess / (20 + budget)), LEAST_RENT), TOTAL_WEIGHT)
        if np.random.random() < growth or not graph.order[0]:
            lut, tries = _insert(graph, window, scratch, recipes), GRACE
        else:
            node = _next_lut(graph, node)
            lut, tries = node, 1
        if lut:
            improve(graph, window, scratch, lut, rent * (1 + 0.5 * excess), tries)
    return rent
