"""The network's signals and loss on a set of rows, and what flipping one signal would do to them."""

from typing import Any, NamedTuple

import numpy as np

from svmgate.models.arrays import Array
from svmgate.models.sparse.graph import Graph
from svmgate.models.sparse.planes import kernel, look_up, transpose
from svmgate.models.sparse.simd import add_plane

# The rows' weights add up to this, so that every sum of losses is exact in 32 bits.
TOTAL_WEIGHT = 2.0**28
ONE = np.float32(1)


class Loss(NamedTuple):
    """Votes count up to `cap`, and each multiplies a class's odds by about `2 ** -(slope / 2**22)`."""

    cap: int
    slope: int
    tie: int


class Window(NamedTuple):
    """Rows with their labels and weights, and the state of the network on them."""

    labels: Array
    weights: Array
    planes: Array  # by slot; then, by slot again, the planes as they would be after a flip
    votes: Array  # by class and row
    rivals: Array  # the odds of the wrong classes together
    own: Array  # the odds of the right class
    losses: Array


def empty_window(labels: Array, weights: Array, slots: int, classes: int) -> Window:
    rows = len(labels)
    planes, votes = np.zeros((slots, rows // 64), np.int64), np.zeros((classes, rows), np.int16)
    return Window(labels, weights, planes, votes, *np.zeros((3, rows), np.float32))


@kernel
def _odds(votes: Any, side: Any, loss: Loss) -> Any:
    """A power of two, interpolated: written straight into a float's bits, it is the same everywhere."""
    bits = (127 << 23) - 2 * loss.slope * min(votes, loss.cap) - side * loss.tie
    return np.int32(bits).view(np.float32)


@kernel
def _row_loss(rivals: Any, own: Any) -> Any:
    """One less the root of the right class's softmax share: bounded, so hopeless rows are let go."""
    return ONE - np.sqrt(own / (own + max(rivals, np.float32(0))))


@kernel
def _add_class(
    label: int, votes: Array, sign: Any, labels: Array, rivals: Array, own: Array, loss: Loss
) -> None:
    for row in range(len(votes)):
        # The lower class wins a tie, which is worth half a vote.
        side = np.int32(label > labels[row]) - np.int32(label < labels[row])
        odds = _odds(votes[row], side, loss)
        rivals[row] += sign * odds if side else np.float32(0)
        own[row] = own[row] if side else odds


@kernel
def evaluate(graph: Graph, window: Window, loss: Loss) -> None:
    """Compute everything in `window` from its input planes."""
    planes, votes, rivals, own, losses = window.planes, window.votes, window.rivals, window.own, window.losses
    votes.fill(0)
    rivals.fill(0)
    for node in graph.order:
        if not node:
            break
        pins = graph.sources[node]
        look_up(planes, graph.tables[node], pins[0], pins[1], pins[2], pins[3], node)
        if graph.role[node] >= 0:
            add_plane(votes[graph.role[node]], planes[node], 1)
    for label in range(len(votes)):
        _add_class(label, votes[label], ONE, window.labels, rivals, own, loss)
    for row in range(len(losses)):
        losses[row] = _row_loss(rivals[row], own[row])


class Scratch(NamedTuple):
    """Working arrays for a window."""

    words: Array  # by block of 64 slots and by row: the planes, transposed
    flipped: Array  # by slot: where its plane is after a flip; its own slot if the flip does not reach it
    touched: Array  # by class
    votes: Array
    rivals: Array
    own: Array
    costs: Array  # by row: the loss if the signal is 1, less the loss if it is 0
    addresses: Array
    rows: Array  # by address


def empty_scratch(slots: int, classes: int, rows: int) -> Scratch:
    return Scratch(
        np.zeros((slots // 64, rows), np.int64),
        np.zeros(slots, np.int64),
        np.zeros(classes, np.bool_),
        np.zeros(rows, np.int16),
        *np.zeros((2, rows), np.float32),
        np.zeros(rows, np.int32),
        np.zeros(rows, np.uint8),
        np.zeros((16, rows + 16), np.int32),
    )


@kernel
def load(graph: Graph, window: Window, scratch: Scratch, loss: Loss, inputs: Array, rows: Array) -> None:
    """Fill the window with some rows of `inputs`, which holds words by block and by row."""
    planes, words = window.planes, scratch.words
    square = np.empty(64, np.int64)
    for block in range(len(words)):
        if block == len(inputs):
            evaluate(graph, window, loss)
        for word in range(planes.shape[1]):
            for at in range(64):
                if block < len(inputs):
                    square[at] = words[block, 64 * word + at] = inputs[block, rows[64 * word + at]]
                else:
                    square[at] = planes[64 * block + at, word]
            transpose(square)
            for at in range(64):
                if block < len(inputs):
                    planes[64 * block + at, word] = square[at]
                else:
                    words[block, 64 * word + at] = square[at]


@kernel
def _spread(graph: Graph, window: Window, scratch: Scratch, loss: Loss, node: int, keep: bool) -> None:
    """Carry a change of `node`, whose new plane is among the flipped ones, through to the odds."""
    planes, flipped, touched, votes = window.planes, scratch.flipped, scratch.touched, scratch.votes
    sources, role, order, slots = graph.sources, graph.role, graph.order, len(flipped)
    rivals, own = (window.rivals, window.own) if keep else (scratch.rivals, scratch.own)
    for row in range(len(own)):
        rivals[row], own[row] = window.rivals[row], window.own[row]
    for slot in range(slots):
        flipped[slot] = slot
    flipped[node] += slots
    touched.fill(False)
    for other in order:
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
            _add_class(label, before, -ONE, window.labels, rivals, own, loss)
            after = before if keep else votes
            for row in range(len(votes)):
                votes[row] = before[row]
            for other in range(graph.first, slots):
                if role[other] == label and flipped[other] >= slots:
                    add_plane(after, planes[other], -1)
                    add_plane(after, planes[other + slots], 1)
            _add_class(label, after, ONE, window.labels, rivals, own, loss)


@kernel
def weigh(graph: Graph, window: Window, scratch: Scratch, loss: Loss, node: int) -> int:
    """Fill `scratch.costs` for `node`, and return their sum over the rows where it is 1 now."""
    planes, costs, state = window.planes, scratch.costs, scratch.addresses
    rivals, own, weights, losses = scratch.rivals, scratch.own, window.weights, window.losses
    for word in range(planes.shape[1]):
        planes[node + len(scratch.flipped), word] = ~planes[node, word]
    _spread(graph, window, scratch, loss, node, np.bool_(False))
    state.fill(0)
    add_plane(state, planes[node], 1)
    now = 0
    for row in range(len(costs)):
        change = _row_loss(rivals[row], own[row]) - losses[row]
        cost = np.int32(weights[row] * change) if abs(change) > np.float32(1e-3) else np.int32(0)
        costs[row] = -cost if state[row] else cost
        now -= cost if state[row] else 0
    return now


@kernel
def commit(graph: Graph, window: Window, scratch: Scratch, loss: Loss, node: int) -> None:
    """Bring the window up to date after `node` got new sources or a new table."""
    planes, words, flipped, pins = window.planes, scratch.words, scratch.flipped, graph.sources[node]
    rivals, own, losses, slots = window.rivals, window.own, window.losses, len(flipped)
    look_up(planes, graph.tables[node], pins[0], pins[1], pins[2], pins[3], node + slots)
    _spread(graph, window, scratch, loss, node, np.bool_(True))
    for row in range(len(losses)):
        losses[row] = _row_loss(rivals[row], own[row])
    for slot in range(graph.first, slots):
        if flipped[slot] >= slots:
            for word in range(planes.shape[1]):
                planes[slot, word] = planes[slot + slots, word]
            if graph.role[slot] < 0:
                column, bit = words[slot >> 6], 1 << (slot & 63)
                for row in range(len(column)):
                    column[row] &= ~bit
                add_plane(column, planes[slot], bit)
