"""The `bvm` engine: the Bitvector Machine."""

from svmgate.models.engine import Engine, roomy_precision

ENGINE = Engine(
    "bvm",
    training="svmgate.models.bvm.training",
    machines={"bvm": ("svmgate.models.bvm.machine:BitvectorMachine", "svmgate.hdl.bvm.core:BitvectorCore")},
    references={"bvm": "svmgate.models.bvm.machine:BitvectorReference"},
    steps=("thresholds to bits", "XOR, popcount, table", "weighted sum"),
    size="vectors",
    sizes=(32, 128, 512, None),
    reloading=roomy_precision,
)
