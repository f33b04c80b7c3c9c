"""Move the registers behind an ECP5 block RAM into the RAM itself, which Yosys does not.

A RAM's own output register (`REGMODE = OUTREG`) answers 1 ns after the clock. Without it the RAM takes
5.8 ns, which holds any design to about 130 MHz.
"""

from collections import defaultdict
from typing import Any

Cell = dict[str, Any]


def _is_bare(flop: Cell, clocks: list[Any]) -> bool:
    """A flip-flop that starts at 0 and takes its input at every rising edge of one of `clocks`."""
    if flop["type"] != "TRELLIS_FF":
        return False
    modes = [flop["parameters"][name].strip() for name in ("CEMUX", "CLKMUX", "LSRMUX", "REGSET")]
    ports = flop["connections"]
    return modes == ["1", "CLK", "LSR", "RESET"] and ports["LSR"] == ["0"] and ports["CLK"] in clocks


def absorb_output_registers(module: dict[str, Any]) -> None:
    """Rewrite a module of a JSON netlist.

    A RAM takes its registers in only if each output in use feeds one bare flip-flop and nothing else.
    """
    cells: dict[str, Cell] = module["cells"]
    readers = defaultdict[Any, list[tuple[str, str]]](list)
    for name, cell in cells.items():
        for port, nets in cell["connections"].items():
            if cell.get("port_directions", {}).get(port) != "output":
                for net in nets:
                    readers[net].append((name, port))
    exported = {net for port in module["ports"].values() for net in port["bits"]}

    for ram in [cell for cell in cells.values() if cell["type"] == "DP16KD"]:
        ports = ram["connections"]
        clocks = [clock for clock in (ports["CLKA"], ports["CLKB"]) if clock != ["0"]]
        outputs = {port: nets[0] for port, nets in ports.items() if port.startswith("DO")}
        loads = {port: readers[net] for port, net in outputs.items() if readers[net]}
        if (
            clocks[0] == clocks[-1]
            and ports["RSTA"] == ports["RSTB"] == ["0"]
            and exported.isdisjoint(outputs.values())
            and all(
                len(own) == 1 and own[0][1] == "DI" and _is_bare(cells[own[0][0]], clocks)
                for own in loads.values()
            )
        ):
            for port, [(flop, _)] in loads.items():
                ports[port] = cells.pop(flop)["connections"]["Q"]
            ports["OCEA"] = ports["OCEB"] = ["1"]
            ram["parameters"] |= {"REGMODE_A": "OUTREG", "REGMODE_B": "OUTREG"}
