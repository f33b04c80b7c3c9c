"""The Bitvector Machine of Edelkamp and Stommel (2012): thresholds, then an SVM on the bits."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from svmgate.models.arrays import Floats, Ints
from svmgate.models.bvm.binarizer import Binarizer
from svmgate.models.bvm.codes import CodeMachine, CodeSvm
from svmgate.models.model import Machine, Reference


@dataclass(frozen=True, eq=False)
class BitvectorMachine(Machine):
    kind: ClassVar[str] = "bvm"
    engine: ClassVar[str] = "bvm"

    binarizer: Binarizer
    svm: CodeMachine

    def predict(self, levels: Ints) -> Ints:
        return self.svm.predict(self.binarizer.transform(levels))


@dataclass(frozen=True, eq=False)
class BitvectorReference(Reference):
    """The same bits, with the kernel and the weights in floating point."""

    kind: ClassVar[str] = "bvm"

    binarizer: Binarizer
    svm: CodeSvm

    def predict(self, real: Floats) -> Ints:
        return self.svm.predict(self.binarizer.transform(np.maximum(np.rint(real), 0)))
