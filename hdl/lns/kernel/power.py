"""The datapath of the polynomial and sigmoid kernels: a dot product, then a multiple of its logarithm."""

from typing import Any

from amaranth.hdl import Cat, Module, Value, unsigned

from svmgate.hdl.kernel_machine.schedule import Schedule
from svmgate.hdl.lns.kernel.parts import accumulate, add_terms, dot_width, operand, weight_codes
from svmgate.hdl.lns.kernel.sweep import Sweep, row_parts
from svmgate.hdl.lns.logarithm import log_below_top
from svmgate.hdl.parts.curve import look_up
from svmgate.hdl.parts.multiplier import POSITIVE, Log, multiply
from svmgate.hdl.parts.pipeline import Pipeline, extend, register, saturate, stalled, submodule
from svmgate.hdl.parts.tables import Lookup, Tables
from svmgate.models.lns.kernel.parts import Dots
from svmgate.models.lns.kernel.power import Power


class Logarithms:
    """The `Encoder` that takes a row's logarithms once, for all lanes."""

    def __init__(self, dots: Dots) -> None:
        self.dots = dots

    def __call__(self, m: Module, beats: Any) -> Any:
        tags = {"valid": beats.valid, "last": beats.p.last, "index": beats.p.index}
        pipe = Pipeline(stalled(m, "logarithm", beats.ready), **tags)
        value = operand(pipe, self.dots, beats.p.levels[0], beats.p.index)
        parts = row_parts(m, Cat(value), **pipe.tags)
        m.d.comb += beats.ready.eq(parts.ready)
        self.delay = pipe.delay
        return parts


class PowerKernel:
    """The `Kernel` of a `Power`."""

    def __init__(self, power: Power, schedule: Schedule, tables: Tables) -> None:
        self.power, self.multiplier = power, schedule.weighted.multiplier
        weighted = power.dots.weighted
        self.sweep = Sweep(
            weight_codes(power.dots), unsigned(weighted.multiplier.log_bits + 1), schedule, tables
        )
        self.offsets = Lookup.fixed("offsets", schedule.arrange(weighted.bias))

    def fetch(self, pipe: Pipeline, slot: Value, phase: Value) -> Value:
        return self.sweep.fetch(pipe, slot, phase, offset=(self.offsets, slot))

    def evaluate(self, pipe: Pipeline, part: Value, write: Value, swap: Value, word: Value) -> Log:
        power, sweep, terms = self.power, self.sweep, []
        multiplier, width = power.dots.weighted.multiplier, dot_width(power.dots)
        for feature, (own, code) in enumerate(sweep.pairs(pipe, part, write, swap, word)):
            branch, code = Pipeline(submodule(pipe.m, f"product{feature}")), extend(code, len(own))
            terms.append(multiply(branch, multiplier, Log(own[:-1], own[-1]), Log(code[1:], code[0])))
        pipe.follow(branch)
        term = add_terms(pipe, terms, width)
        dot = accumulate(pipe, term, width, sweep.due("first", word, pipe), sweep.due("offset", word, pipe))

        pipe.tags = {"negative": dot[-1]} if power.degree % 2 else {}
        magnitude = (dot[:-1] ^ dot[-1].replicate(len(dot) - 1))[power.drop_bits :]
        magnitude = pipe.cut("dot_magnitude", saturate(magnitude, power.magnitude_bits))
        if power.squash is not None:
            magnitude = look_up(pipe, "tanh_table", power.squash, magnitude)
        below_top, is_zero = log_below_top(pipe, power.logarithm, magnitude)
        if power.degree > 1:
            # Shifts and adds, so that synthesis spends no hardware multiplier on a small constant.
            places = [place for place in range(power.degree.bit_length()) if power.degree >> place & 1]
            below_top = pipe.cut("power", sum(below_top.shift_left(place) for place in places))
            is_zero = register(pipe.m, is_zero, "is_zero")
        attenuation = below_top[power.logarithm.fraction_bits - self.multiplier.fraction_bits :]
        attenuation = pipe.cut("kernel", saturate(attenuation, self.multiplier.log_bits, is_zero))
        return Log(attenuation, pipe.tags.get("negative", POSITIVE))
