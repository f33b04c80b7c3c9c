"""A FuseSoC core file for the folder that `generate` writes."""

from svmgate.export.templates import render
from svmgate.hdl.axi import top_name


def core_file(name: str, vectors: bool) -> str:
    """The text of `NAME.core`. With `vectors`, its test bench reads `inputs.hex` and `expected.hex`."""
    return render("fusesoc.core.j2", {}, name=name, top=top_name(name), vectors=vectors)
