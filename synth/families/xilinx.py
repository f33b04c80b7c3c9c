"""AMD's Xilinx parts, which are synthesised for their cell counts only: nothing here places them."""

from svmgate.synth.families import Family
from svmgate.synth.families.ice40 import ICE40


class Xilinx(Family):
    name, lut_inputs = "xilinx", 6
    # It has no estimate of its own.
    fabric = ICE40.fabric
    primitives = {
        "luts": r"LUT\d|INV|SRL\w+",
        "ffs": r"FD\w+",
        "brams": r"RAMB\w+",
        "dsps": r"MULT18X18\w*|DSP48\w*",
    }
    multiples = {"RAMB36E1": ("brams", 2)}

    def script(self, options: str) -> str:
        return super().script(f"-flatten -noiopad -noclkbuf {options}")


class Spartan3(Xilinx):
    lut_inputs = 4


XILINX, SPARTAN3 = Xilinx(), Spartan3()
