"""From the contents of a model file of an earlier format version to those of the next."""

from collections.abc import Callable
from typing import Any

from svmgate.models.arrays import Array
from svmgate.models.bvm.binarizer import Binarizer

Header = dict[str, Any]


def _ranks_for_bits(header: Header, tensors: dict[str, Array]) -> None:
    """Version 1 held a Bitvector Machine's vectors as bits, which pruning could leave no thermometer code.

    Its cores counted the ones in each feature's bits. So does this, which keeps their answers.
    """
    if header["kinds"]["machine"] != "bvm":
        return
    machine = header["model"]["machine"]
    svm, binarizer = machine.pop("svm"), machine["binarizer"]
    name = svm["vectors"]["rows"]
    tensors[name] = Binarizer(tensors[binarizer["thresholds"]], binarizer["code"]).rank(tensors[name])
    machine |= {"ranks": name, "table": svm["table"], "weighted": svm["weighted"]}


# By the version that they start from. Each changes the header and the tensors in place.
MIGRATIONS: dict[int, list[Callable[[Header, dict[str, Array]], None]]] = {1: [_ranks_for_bits]}
