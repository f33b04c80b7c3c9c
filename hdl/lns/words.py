"""LNS multiply and add on whole words, equal to `LnsFormat`'s."""

from amaranth.hdl import Cat, Module, Mux, Value

from svmgate.hdl.parts.pipeline import extend, wire
from svmgate.hdl.parts.tables import logic_table
from svmgate.models.arithmetic.logarithms import LnsFormat


def _log(word: Value) -> Value:
    return word[:-1].as_signed()


def pack(lns: LnsFormat, negative: Value, log: Value, zero: Value) -> Value:
    """A word from a sign and a signed logarithm of any width: zero if too small, saturated if too large."""
    if len(log) > lns.log_bits:
        high = log[lns.log_bits - 1 :]
        zero = zero | high[-1] & ~high.all()
        log = Mux(~high[-1] & high.any(), lns.max_log, log)
    log = extend(log, lns.log_bits)
    zero = zero | (log.as_signed() == lns.zero_log)
    return Mux(zero, -lns.zero_log, Cat(log, negative))


def multiply(lns: LnsFormat, a: Value, b: Value) -> Value:
    zero = (_log(a) == lns.zero_log) | (_log(b) == lns.zero_log)
    return pack(lns, a[-1] ^ b[-1], _log(a) + _log(b), zero)


def add(m: Module, lns: LnsFormat, a: Value, b: Value) -> Value:
    """The larger magnitude, moved by the s or d table at the gap between the two."""
    ahead, behind = wire(m, _log(a) - _log(b), "ahead"), wire(m, _log(b) - _log(a), "behind")
    larger = wire(m, Mux(ahead[-1], b, a), "larger")
    gap = wire(m, Mux(ahead[-1], behind, ahead)[:-1], "gap")
    opposed = a[-1] ^ b[-1]
    bits = (lns.tables.shape[1] - 1).bit_length()
    unmoved = gap[bits:].any() | (_log(a) == lns.zero_log) | (_log(b) == lns.zero_log)
    s, d = (logic_table(table, gap[:bits]) for table in lns.tables)
    move = wire(m, Mux(unmoved, 0, Mux(opposed, d, s)), "move")
    return pack(lns, larger[-1], _log(larger) + move, opposed & (a[:-1] == b[:-1]))
