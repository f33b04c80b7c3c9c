"""LNS arithmetic: every pair of ten-bit words against exact arithmetic, and the hardware against that."""

import subprocess

import numpy as np
import pytest
import xlns
from amaranth.back import rtlil
from amaranth.hdl import Module, Signal
from hypothesis import given
from hypothesis import strategies as st

import svmgate
from svmgate.hdl.lns import words as hardware
from svmgate.models.arithmetic.logarithms import LnsFormat
from svmgate.models.lns.linear import centred_logs
from svmgate.sim import tools
from svmgate.synth.verilog import to_verilog

TEN = LnsFormat()


def all_pairs(lns):
    return np.divmod(np.arange(1 << 2 * lns.width), 1 << lns.width)


@pytest.mark.parametrize("lns", [TEN, LnsFormat(3, 2), LnsFormat(3, 6), LnsFormat(6, 1)], ids=str)
@pytest.mark.parametrize("name, exact", [("multiply", np.multiply), ("add", np.add)])
def test_every_result_is_the_exact_one_rounded(lns, name, exact):
    a, b = all_pairs(lns)
    assert np.array_equal(getattr(lns, name)(a, b), lns.encode(exact(lns.decode(a), lns.decode(b))))


def test_the_papers_word():
    assert TEN.width == 10
    assert TEN.encode([1, -1, 2, 0.5, 0, -0.0]).tolist() == [0, 512, 16, 496, 256, 256]
    assert TEN.decode(TEN.encode([1e9, -1e9, 1e-9])).tolist() == [TEN.largest, -TEN.largest, 0]
    assert TEN.decode(TEN.add(TEN.encode(3), TEN.encode(-3))) == 0


@given(*[st.integers(-100, 100)] * 2, st.booleans())
def test_sums_equal_those_of_xlns(first, second, opposed):
    xlns.xlnssetF(4)
    a, b = 2 ** (first / 16), 2 ** (second / 16) * (-1) ** opposed
    assert TEN.decode(TEN.add(TEN.encode(a), TEN.encode(b))) == pytest.approx(
        float(xlns.xlns(a) + xlns.xlns(b))
    )


@given(st.integers(0, 2**32 - 1), st.integers(0, 2**32 - 1), st.integers(1, 8))
def test_a_centred_logarithm_is_within_a_step(level, centre, bits):
    negative, log = centred_logs(np.array([[level]]), np.array([centre]), bits)
    value = 2 * (level - centre) + 1
    assert negative[0, 0] == (value < 0)
    assert abs(log[0, 0] + 0.5 - np.log2(abs(value)) * 2**bits) < 0.75


def test_the_hardware_equals_the_model_on_all_pairs(tmp_path):
    m = Module()
    a, b, product, total = (Signal(TEN.width, name=name) for name in ("a", "b", "product", "total"))
    m.d.comb += [product.eq(hardware.multiply(TEN, a, b)), total.eq(hardware.add(m, TEN, a, b))]
    unit = to_verilog(rtlil.convert(m, name="unit", ports=[a, b, product, total], emit_src=False), tmp_path)
    bench = """module bench; integer i; wire [9:0] product, total;
        unit unit(.a(i[19:10]), .b(i[9:0]), .product(product), .total(total));
        initial for (i = 0; i < 1 << 20; i = i + 1) #1 $display("%0d %0d", product, total); endmodule"""
    (tmp_path / "all.v").write_text(unit + bench)
    tools.provide("iverilog")
    subprocess.run(["iverilog", "-o", "all", "all.v"], cwd=tmp_path, check=True)
    printed = subprocess.run(["vvp", "all"], cwd=tmp_path, check=True, capture_output=True).stdout
    got = np.array(printed.split(), dtype=np.int64).reshape(-1, 2)
    assert np.array_equal(got, np.column_stack([TEN.multiply(*all_pairs(TEN)), TEN.add(*all_pairs(TEN))]))


def test_converter_readings_near_mid_scale_agree_with_float():
    rng = np.random.default_rng(0)
    X = rng.integers(2028, 2069, size=(4000, 10))
    y = (X - 2048) @ rng.normal(size=10) + rng.normal(0, 10, len(X)) > 0
    for formats in (None, {"*": "u12"}):
        model = svmgate.train(X[:1000], y[:1000], engine="lns", input_formats=formats)
        assert {(f.width, f.offset, f.step) for f in model.schema.features} == {(12, 0, 1)}
        assert svmgate.score(model, X[1000:], y[1000:])["agreement"] >= 0.99
