# amaranth: UnusedElaboratable=no
"""The C header, compiled and run against Python."""

import ctypes
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from random_models import random_signal_model
from standins import SumCore, SumMachine

from svmgate.export.header import c_header
from svmgate.hdl.build import build_core
from svmgate.host.protocol import Framing, model_hash
from svmgate.models.arithmetic.logarithms import LnsFormat
from svmgate.models.fitting.fields import fit_schema
from svmgate.models.model import Model, Output
from svmgate.models.table import Table

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

AWKWARD = ('say "hi"', "back\\slash", "*/ end", "??/", "new\nline", "é1", "%s")
WRAPPER = """
#include "demo.h"
#include "demo.h"
void convert(const double *row, int64_t *words, uint8_t beats[][DEMO_BEAT_BYTES], uint8_t *serial) {
    demo_words(row, words);
    demo_beats(words, beats);
    demo_serial_row(words, serial);
}
const char *column(int at) { return demo_columns[at]; }
const uint8_t *hash(void) { return demo_hash; }
"""


def compiled(folder, model, core, more):
    (folder / "demo.h").write_text(c_header(model, core, "demo"))
    (folder / "demo.c").write_text(WRAPPER + more)
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-O2", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "demo.c", "-o", "demo.so", "-lm"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "demo.so"))


def check_rows(library, model, core, cells, rows):
    levels = model.inputs.levels(rows)
    lows = [feature.low for feature in model.inputs.features]
    beats, serial = core.packing.pack(levels), Framing.of(model).packing.pack(levels)
    for row, *expected in zip(cells, levels + lows, beats, serial, strict=True):
        found = [np.ones_like(array) for array in expected]
        library.convert(*(array.ctypes.data_as(ctypes.c_void_p) for array in (row, *found)))
        for ours, theirs in zip(expected, found, strict=True):
            np.testing.assert_array_equal(theirs, ours)


@pytest.mark.parametrize("per_beat", [1, 3])
def test_words_beats_and_labels_equal_pythons(tmp_path, per_beat):
    rng = np.random.default_rng(0)

    def draw(spread, words):
        return [
            [
                rng.normal(3, spread),
                int(rng.integers(-90, 90)) + (spread > 1) / 2,
                None if rng.random() < 0.2 else rng.lognormal(0, spread),
                rng.choice(words),
                rng.choice(["yes", "no", None]),
                float(rng.integers(2**32)),
                float(rng.integers(-(2**31), 2**31)) * spread,
            ]
            for _ in range(300)
        ]

    table = replace(Table.of(draw(1, AWKWARD[:5])), names=AWKWARD)
    model = Model(fit_schema(table, {"5": "u32", "6": "s32"}), SumMachine(0, 1), Output(labels=AWKWARD))
    core = SumCore(model, per_beat)
    library = compiled(
        tmp_path,
        model,
        core,
        "const char *label(int at) { return demo_labels[at]; }\n"
        "double category(int column, const char *word) { return demo_category(column, word); }\n",
    )
    library.label.restype = library.column.restype = ctypes.c_char_p
    library.category.restype, library.hash.restype = ctypes.c_double, ctypes.POINTER(ctypes.c_char * 8)
    rows = draw(4, AWKWARD)
    rows[0][0], rows[1][0], rows[2][0] = np.inf, -np.inf, None
    cells = [
        [
            library.category(at, cell.encode()) if isinstance(cell, str) else cell
            for at, cell in enumerate(row)
        ]
        for row in rows
    ]
    check_rows(library, model, core, np.array(cells, dtype=float), rows)
    assert tuple(library.label(at).decode() for at in range(len(AWKWARD))) == AWKWARD
    assert tuple(library.column(at).decode() for at in range(len(AWKWARD))) == AWKWARD
    assert library.hash().contents.raw == model_hash(model)


def test_logarithmic_words_and_values_equal_pythons(tmp_path):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(500, 3)) * 10.0 ** rng.integers(-8, 8, (500, 3))
    rows[0] = 0
    schema = fit_schema(Table(rows))
    features = tuple(replace(f, width=10, signed=False, offset=0.0, step=0.5) for f in schema.features)
    schema = replace(schema, features=features, log_format=LnsFormat())
    model = Model(schema, SumMachine(0, 1), Output("regression", offset=-0.1, step=1 / 3))
    core = SumCore(model)
    library = compiled(tmp_path, model, core, "double value(int answer) { return demo_value(answer); }\n")
    check_rows(library, model, core, rows, rows)
    library.value.restype = ctypes.c_double
    assert library.value(-7) == pytest.approx(model.output.decode(np.array(-7)), rel=1e-15)


@pytest.mark.parametrize("seed", [2, 10])
def test_a_header_of_signals_packs_samples_and_knows_the_unknown_answer(tmp_path, seed):
    model = random_signal_model(seed)
    core, is_value = build_core(model), model.output.task == "regression"
    more = (
        "int64_t facts[] = {DEMO_UNKNOWN, DEMO_WINDOW, DEMO_HOP, DEMO_CLOCKS_PER_SAMPLE, DEMO_SERIAL_ROWS};\n"
    )
    meaning = "double meaning(int64_t a) { return demo_value(a); }\n"
    if not is_value:
        meaning = "const char *meaning(int64_t a) { return demo_labels[a]; }\n"
    library = compiled(tmp_path, model, core, more + meaning)
    samples = np.random.default_rng(0).normal(size=(50, model.front.channels)) * 2.0**model.inputs.widths
    check_rows(library, model, core, samples, samples)
    facts = [model.unknown, core.windows.length, core.windows.hop, core.clocks_per_sample]
    assert list((ctypes.c_int64 * 5).in_dll(library, "facts")) == [*facts, Framing.of(model).rows]
    library.meaning.restype = ctypes.c_double if is_value else ctypes.c_char_p
    known, unknown = (library.meaning(ctypes.c_int64(answer)) for answer in (1, model.unknown))
    assert (known == 1 and np.isnan(unknown)) if is_value else (known, unknown) == (b"b", b"?")
