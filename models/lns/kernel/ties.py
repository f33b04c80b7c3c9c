"""Keep the answers of rows that lie on the boundary of a model with one sum.

A one-class SVM's free support vectors have a sum of 0 to within the solver's tolerance, which no narrow
format resolves. A small change of the weights moves each clear of the rounding, on its own side.
"""

from dataclasses import replace

import numpy as np

from svmgate.base.arrays import Floats, map_rows
from svmgate.models.lns.kernel.machine import KernelMachine
from svmgate.models.lns.linear import LinearMachine
from svmgate.models.reference import KernelReference, Svm
from svmgate.models.schema import Schema

# Twice LIBSVM's default tolerance, and the relative error of its single-precision kernel values.
TOLERANCE, KERNEL_ERROR = 2e-3, 1e-6
# A tied row is moved this many times the machine's RMS error from the boundary.
CLEARANCE = 3
MOST_TIES = 500


def tied_rows(reference: Svm, real: Floats) -> Floats:
    """The rows of `real` whose sum is 0 but for the solver's error."""
    sums = map_rows(lambda rows: _sums(reference, rows), real, MOST_TIES)
    limit = min(TOLERANCE + KERNEL_ERROR * abs(reference.expansion.bias[0]), sums.std() / 50)
    return np.unique(real[np.abs(sums) <= limit], axis=0)[:MOST_TIES]


def clear_of(ties: Floats, reference: Svm, schema: Schema, machine: LinearMachine | KernelMachine) -> Svm:
    """`reference`, changed as little as leaves `ties` their answers in the format of `machine`."""
    levels = schema.quantise(ties)
    rounded = _sums(reference, levels.astype(np.float64))
    errors = machine.weighted.sums(machine.operands(levels))[:, 0] * machine.weighted.step - rounded
    clearance = CLEARANCE * max(np.sqrt(np.mean(errors**2)), machine.weighted.step)
    sides = np.where(_sums(reference, ties) > 0, 1, -1)
    moves = sides * np.maximum(clearance - sides * rounded, 0)
    change = np.linalg.lstsq(_items(reference, levels.astype(np.float64)), moves, rcond=1e-5)[0]
    expansion = replace(reference.expansion, weights=reference.expansion.weights + change[:, None])
    return replace(reference, expansion=expansion)


def _items(reference: Svm, real: Floats) -> Floats:
    return (
        reference.kernel_values(real) if isinstance(reference, KernelReference) else real - reference.centre
    )


def _sums(reference: Svm, real: Floats) -> Floats:
    return reference.expansion.sums(_items(reference, real))[:, 0]
