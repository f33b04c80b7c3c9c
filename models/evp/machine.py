"""Engine `evp`: a row's nearest vertex, then the Bitvector Machine's SVM on ternary vectors."""

from dataclasses import dataclass
from typing import ClassVar

from svmgate.models.arrays import Floats, Ints, in_parts
from svmgate.models.bvm.codes import CodeMachine, CodeSvm
from svmgate.models.evp.codes import TernaryEncoder
from svmgate.models.model import Machine, Reference


@dataclass(frozen=True, eq=False)
class EvpMachine(Machine):
    kind: ClassVar[str] = "evp"
    engine: ClassVar[str] = "evp"

    encoder: TernaryEncoder
    svm: CodeMachine

    def predict(self, levels: Ints) -> Ints:
        return in_parts(
            lambda part: self.svm.predict(self.encoder.encode(part)), levels, self.encoder.dimensions
        )


@dataclass(frozen=True, eq=False)
class EvpReference(Reference):
    """The vertex of the unrounded row, with the kernel and the weights in floating point."""

    kind: ClassVar[str] = "evp"

    encoder: TernaryEncoder
    svm: CodeSvm

    def predict(self, real: Floats) -> Ints:
        return self.svm.predict(self.encoder.encode_real(real))
