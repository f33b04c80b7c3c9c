"""Random Fourier features from Hadamard transforms."""

from svmgate.models.engine import Engine

ENGINE = Engine(
    "fastfood",
    training="svmgate.models.fastfood.training",
    machines={
        "fastfood": (
            "svmgate.models.fastfood.machine:FastfoodMachine",
            "svmgate.hdl.fastfood.core:FastfoodCore",
        )
    },
    references={"fastfood": "svmgate.models.fastfood.machine:FastfoodReference"},
    steps=("Hadamard blocks", "cosine table", "weighted sum"),
    size="features",
    sizes=(64, 256, 1024),
)
