"""The `sparse` engine: learned support vectors of one LUT each."""

from svmgate.models.engine import Engine

ENGINE = Engine(
    "sparse",
    training="svmgate.models.sparse.training",
    machines={
        "sparse": ("svmgate.models.sparse.machine:SparseMachine", "svmgate.hdl.sparse.core:SparseCore")
    },
    references={
        "forest": "svmgate.models.forest:ForestReference",
        "committee": "svmgate.models.sparse.committee:Committee",
    },
    steps=("thresholds to bits", "one LUT a vector", "vote counters"),
    size="cells",
    sizes=(16, 32, 64, 128, 256, 512, 1024, 2048),
)
