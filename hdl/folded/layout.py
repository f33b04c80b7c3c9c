"""What a folded core's two memories hold, so that its sequencer need only count.

The memory of values is `constants | row | kernel values | constants`, and every sum runs over one stretch
of it. The weights lie in the order of their use. A bias is a few more weights, on the constants.
Values are held less half their range, since a multiplier block has no bit to spare for an unsigned one.
"""

from dataclasses import dataclass

import numpy as np

from svmgate.base.arrays import Ints
from svmgate.hdl.decide import class_index, held_low
from svmgate.models.folded.machine import FoldedMachine, Layer

# Clocks from a term's address to the one in which the accumulator shows it.
DEPTH = 4
# A sum has at least this many terms, so that each is put away before the next one ends.
FEWEST_TERMS = DEPTH + 1


@dataclass(frozen=True)
class Sweep:
    """`sums` sums, each over the values from address `first` to `last`.

    The write address is `final` during the last of them.
    """

    first: int
    last: int
    sums: int
    final: int


def _bias_terms(layer: Layer, less: int, value_bits: int, weight_bits: int) -> tuple[Ints, Ints]:
    """Constants, and weights for each sum, whose products make up the biases less `less`."""
    top = value_bits - 1
    rest = layer.bias.astype(np.int64) - less + (layer.weights.sum(axis=0, dtype=np.int64) << top)
    constants, lines = [], []
    for place in range(0, top, weight_bits):
        bits = min(weight_bits, top - place)
        half = 1 << bits - 1
        constants.append(1 << place)
        lines.append((rest + half) % (2 * half) - half)
        rest = rest - lines[-1] >> bits
    while rest.any():
        constants.append(-1 << top)
        lines.append(np.clip(-rest, -1 << weight_bits - 1, (1 << weight_bits - 1) - 1))
        rest = rest + lines[-1]
    return np.array(constants), np.array(lines)


class Layout:
    """`values` and `weights` are the memories' first contents, and the row begins at address `row`.

    A sum's first term has no weight: the accumulator is cleared in its place. The write address runs on
    from the row through the kernel values, and then its low bits count the scores.
    """

    def __init__(self, machine: FoldedMachine) -> None:
        bits, first, output = (machine.value_bits, machine.weight_bits), machine.layers[0], machine.output
        features, vectors, scores = len(first.weights), machine.vector_count, len(output.bias)
        low = held_low(machine.rule)
        constants, lines = _bias_terms(first, 0 if vectors else low, *bits)
        blank = max(FEWEST_TERMS - len(constants) - features, 1)
        written = blank + len(constants) + features + vectors
        start = -written % (1 << class_index(scores).width) if scores > 1 else 0
        self.row, end = start + blank + len(constants), start + written
        self.values = np.pad(constants, (start + blank, features + vectors))
        tables = [np.pad(np.vstack([lines, first.weights]), [(blank, 0), (0, 0)])]
        self.sweeps = [Sweep(start, end - vectors - 1, vectors or scores, end - 1 + scores * (not vectors))]
        if vectors:
            constants, lines = _bias_terms(output, low, *bits)
            # The last kernel value must be written before it is read.
            blank = max(FEWEST_TERMS - vectors, 1)
            self.values = np.concatenate([self.values, constants])
            tables.append(np.pad(np.vstack([output.weights, lines]), [(blank, 0), (0, 0)]))
            self.sweeps.append(Sweep(end - vectors - blank, len(self.values) - 1, scores, end - 1 + scores))
        self.weights = np.concatenate([table.T.ravel() for table in tables])
