"""Ternary EVP codes: the encoder, the `evp` engine and the index."""

from svmgate.models.engine import Engine

ENGINE = Engine(
    "evp",
    training="svmgate.models.evp.training",
    machines={
        "evp": ("svmgate.models.evp.machine:EvpMachine", "svmgate.hdl.evp.core:EvpCore"),
        "search": (
            "svmgate.models.evp.search.machine:SearchMachine",
            "svmgate.hdl.evp.search.core:SearchCore",
        ),
    },
    references={
        "evp": "svmgate.models.evp.machine:EvpReference",
        "search": "svmgate.models.evp.search.machine:SearchReference",
    },
    steps=("largest values to ternary", "masked XOR, popcount", "weighted sum"),
    size="vectors",
    sizes=(32, 128, 512, None),
)
