"""The network's signals and loss on a set of rows, and what flipping one signal would do to them."""

from typing import Any, NamedTuple

import numpy as np

from svmgate.base.arrays import Array
from svmgate.base.compiled import compiled
from svmgate.models.sparse.graph import Graph
from svmgate.models.sparse.machine import MAX_VOTES
from svmgate.models.sparse.planes import look_up, transpose
from svmgate.models.sparse.simd import add_plane

# The rows' weights add up to about this, so that every sum of costs is exact in 32 bits.
TOTAL_WEIGHT = 2.0**28
ZERO, ONE = np.float32(0), np.float32(1)
# A row whose loss a flip changes by less is left out of the sums.
NEGLIGIBLE = np.float32(1e-3)


class Window(NamedTuple):
    """Rows with their labels and weights, and the state of the network on them."""

    sharpness: float  # a vote halves a class's odds this many times
    labels: Array
    weights: Array
    planes: Array  # by slot; for a search, then by slot again: the planes after a flip
    votes: Array  # by class and row
    rivals: Array  # the odds of the wrong classes together
    own: Array  # the odds of the right class
    losses: Array

    @staticmethod
    def empty(rows: int, planes: int, classes: int) -> Window:
        weights, rivals, own, losses = np.zeros((4, rows), np.float32)
        signals, votes = np.zeros((planes, rows // 64), np.int64), np.zeros((classes, rows), np.int16)
        return Window(0.0, np.zeros(rows, np.int32), weights, signals, votes, rivals, own, losses)


class Scratch(NamedTuple):
    """Working arrays for a search on a window."""

    words: Array  # by block of 64 slots and by row: the planes, transposed
    flipped: Array  # by slot: where its plane is after a flip; its own slot if the flip does not reach it
    touched: Array  # by class
    votes: Array
    rivals: Array
    own: Array
    costs: Array  # by row: the loss if the signal is 1, less the loss if it is 0
    addresses: Array
    rows: Array  # by address

    @staticmethod
    def empty(rows: int, slots: int, classes: int) -> Scratch:
        return Scratch(
            words=np.zeros((slots // 64, rows), np.int64),
            flipped=np.zeros(slots, np.int64),
            touched=np.zeros(classes, np.bool_),
            votes=np.zeros(rows, np.int16),
            rivals=np.zeros(rows, np.float32),
            own=np.zeros(rows, np.float32),
            costs=np.zeros(rows, np.int32),
            addresses=np.zeros(rows, np.uint8),
            rows=np.zeros((16, rows + 16), np.int32),
        )


@compiled
def _row_loss(rivals: Any, own: Any) -> Any:
    """One less the root of the right class's softmax share: bounded, so hopeless rows are let go."""
    return ONE - np.sqrt(own / (own + max(rivals, ZERO)))


@compiled
def _add_class(window: Window, label: int, votes: Array, sign: Any, rivals: Array, own: Array) -> None:
    labels, half_vote = window.labels, np.int32(window.sharpness * 2**22)
    for row in range(len(votes)):
        # The lower class wins a tie, which is worth half a vote.
        side = np.int32(label > labels[row]) - np.int32(label < labels[row])
        # A power of two, interpolated by writing its exponent straight into a float's bits.
        odds = np.int32((127 << 23) - half_vote * (2 * min(votes[row], MAX_VOTES) + side)).view(np.float32)
        rivals[row] += sign * odds if side else ZERO
        own[row] = own[row] if side else odds


@compiled
def _settle(window: Window) -> None:
    losses, rivals, own = window.losses, window.rivals, window.own
    for row in range(len(losses)):
        losses[row] = _row_loss(rivals[row], own[row])


@compiled
def evaluate(graph: Graph, window: Window) -> None:
    """Compute everything in `window` from its input planes."""
    planes, votes = window.planes, window.votes
    votes.fill(0)
    window.rivals.fill(0)
    for node in graph.order:
        if not node:
            break
        pins = graph.sources[node]
        look_up(planes, graph.tables[node], pins[0], pins[1], pins[2], pins[3], node)
        if graph.role[node] >= 0:
            add_plane(votes[graph.role[node]], planes[node], 1)
    for label in range(len(votes)):
        _add_class(window, label, votes[label], ONE, window.rivals, window.own)
    _settle(window)


def load(graph: Graph, window: Window, scratch: Scratch, inputs: Array, rows: Array) -> None:
    """Fill the window with some rows of `inputs`, which holds words by block and by row."""
    first, words, planes = graph.first, scratch.words, window.planes
    np.take(inputs, rows, axis=1, out=words[: len(inputs)], mode="clip")
    transpose(words[: len(inputs)], planes[:first], to_planes=True)
    evaluate(graph, window)
    transpose(words[len(inputs) :], planes[first : len(graph.role)], to_planes=False)


@compiled
def _spread(graph: Graph, window: Window, scratch: Scratch, node: int, keep: np.bool_) -> None:
    """Carry a change of `node`, whose new plane is among the flipped ones, through to the odds."""
    planes, flipped, touched, votes = window.planes, scratch.flipped, scratch.touched, scratch.votes
    sources, role, slots = graph.sources, graph.role, len(flipped)
    rivals, own = window.rivals, window.own
    if not keep:
        _copy(scratch.rivals, rivals)
        _copy(scratch.own, own)
        rivals, own = scratch.rivals, scratch.own
    for slot in range(slots):
        flipped[slot] = slot
    flipped[node] += slots
    touched.fill(False)
    for other in graph.order:
        if not other:
            break
        i, j = flipped[sources[other, 0]], flipped[sources[other, 1]]
        k, m = flipped[sources[other, 2]], flipped[sources[other, 3]]
        if max(i, j, k, m) >= slots:
            flipped[other] += slots
            look_up(planes, graph.tables[other], i, j, k, m, flipped[other])
        if flipped[other] >= slots and role[other] >= 0:
            touched[role[other]] = True
    for label in range(len(touched)):
        if touched[label]:
            before = window.votes[label]
            _add_class(window, label, before, -ONE, rivals, own)
            _copy(votes, before)
            after = before if keep else votes
            for other in range(graph.first, slots):
                if role[other] == label and flipped[other] >= slots:
                    add_plane(after, planes[other], -1)
                    add_plane(after, planes[other + slots], 1)
            _add_class(window, label, after, ONE, rivals, own)


@compiled
def _copy(target: Array, source: Array) -> None:
    """Several times faster than a slice assignment, to compile and to run."""
    for at in range(len(target)):
        target[at] = source[at]


@compiled
def weigh(graph: Graph, window: Window, scratch: Scratch, node: int) -> None:
    """Fill `scratch.costs` for `node`."""
    planes, costs, state = window.planes, scratch.costs, scratch.addresses
    rivals, own, weights, losses = scratch.rivals, scratch.own, window.weights, window.losses
    for word in range(planes.shape[1]):
        planes[node + len(scratch.flipped), word] = ~planes[node, word]
    _spread(graph, window, scratch, node, np.bool_(False))
    state.fill(0)
    add_plane(state, planes[node], 1)
    for row in range(len(costs)):
        change = _row_loss(rivals[row], own[row]) - losses[row]
        cost = np.int32(weights[row] * change) if abs(change) > NEGLIGIBLE else np.int32(0)
        costs[row] = -cost if state[row] else cost


@compiled
def publish(window: Window, scratch: Scratch, slot: int, plane: int) -> None:
    """Give `slot` the values of another plane, both as a plane and in the rows' words."""
    _copy(window.planes[slot], window.planes[plane])
    words, bit = scratch.words[slot >> 6], 1 << (slot & 63)
    for row in range(len(words)):
        words[row] &= ~bit
    add_plane(words, window.planes[slot], bit)


@compiled
def commit(graph: Graph, window: Window, scratch: Scratch, node: int) -> None:
    """Bring the window up to date after `node` got new sources or a new table."""
    planes, flipped, pins, slots = window.planes, scratch.flipped, graph.sources[node], len(graph.role)
    look_up(planes, graph.tables[node], pins[0], pins[1], pins[2], pins[3], node + slots)
    _spread(graph, window, scratch, node, np.bool_(True))
    _settle(window)
    for slot in range(graph.first, slots):
        if flipped[slot] >= slots and graph.role[slot] >= 0:
            # No LUT reads a support vector, so the rows' words can do without it.
            _copy(planes[slot], planes[slot + slots])
        elif flipped[slot] >= slots:
            publish(window, scratch, slot, slot + slots)
