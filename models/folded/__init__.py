"""The `folded` engine: one multiplier, one accumulator, and everything else in block RAM."""

from svmgate.models.engine import Engine

LADDER = (0, 8, 16, 32, 64, 128)

ENGINE = Engine(
    "folded",
    training="svmgate.models.folded.training",
    machines={
        "folded": ("svmgate.models.folded.machine:FoldedMachine", "svmgate.hdl.folded.core:FoldedCore")
    },
    references={"folded": "svmgate.models.folded.machine:FoldedReference"},
    steps=("features into block RAM", "products and ramp", "weighted sum"),
    tasks=("classification", "regression"),
    size="vectors",
    sizes=LADDER,
)
