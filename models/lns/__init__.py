"""The `lns` engine: SVMs that multiply by adding logarithms."""

from svmgate.models.engine import Engine, roomy_precision
from svmgate.models.settings import Values


def _reloading(settings: Values) -> Values:
    """LNS words keep the paper's format."""
    return settings if "lns" in (settings.get("mac"), settings.get("input")) else roomy_precision(settings)


ENGINE = Engine(
    "lns",
    training="svmgate.models.lns.training",
    machines={
        "linear": ("svmgate.models.lns.linear:LinearMachine", "svmgate.hdl.lns.linear:LinearCore"),
        "lns_sum": ("svmgate.models.lns.linear:LnsSumMachine", "svmgate.hdl.lns.lns_sum:LnsSumCore"),
        "kernel": (
            "svmgate.models.lns.kernel.machine:KernelMachine",
            "svmgate.hdl.lns.kernel.core:KernelCore",
        ),
    },
    steps=("integer to logarithm", "products or distances", "sum"),
    tasks=("classification", "regression", "anomaly"),
    reloading=_reloading,
)
