"""Keep one net off both inputs of an iCE40 carry cell, which sends nextpnr's router round for ever."""

from itertools import count
from typing import Any

# A LUT whose output is its input I0.
BUFFER = "10" * 8


def separate_carry_inputs(module: dict[str, Any]) -> None:
    """Rewrite a module of a JSON netlist: such a net reaches the second input through a LUT."""
    cells = list(module["cells"].values())
    carries = [cell["connections"] for cell in cells if cell["type"] == "SB_CARRY"]
    doubled = {
        pins["I0"][0] for pins in carries if pins["I0"] == pins["I1"] and isinstance(pins["I0"][0], int)
    }
    used = [net for wire in module["netnames"].values() for net in wire["bits"] if isinstance(net, int)]
    for net, copy in zip(sorted(doubled), count(max(used, default=0) + 1), strict=False):
        for cell in cells:
            # The LUT that shares the carry's cell must keep the same two inputs.
            pair = {"SB_CARRY": ("I0", "I1"), "SB_LUT4": ("I1", "I2")}.get(cell["type"])
            if pair and all(cell["connections"][pin] == [net] for pin in pair):
                cell["connections"][pair[1]] = [copy]
        module["cells"][f"$carry_input_{net}"] = {
            "type": "SB_LUT4",
            "parameters": {"LUT_INIT": BUFFER},
            "attributes": {},
            "port_directions": {"O": "output"} | dict.fromkeys(("I0", "I1", "I2", "I3"), "input"),
            "connections": {"O": [copy], "I0": [net], "I1": ["0"], "I2": ["0"], "I3": ["0"]},
        }
