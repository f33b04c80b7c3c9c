"""Columns become fields, and rows become words."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import svmgate
from svmgate.models.fitting.fields import fit_schema
from svmgate.models.packing import Packing
from svmgate.models.table import Table


def schema_of(*columns, **options):
    return fit_schema(Table.of(np.column_stack(columns)), **options)


@pytest.mark.parametrize(
    "values, width, signed",
    [([0, 1], 1, False), ([3, 100], 7, False), ([-128, 127], 8, True), ([2028, 2068], 12, False)],
)
def test_an_integer_column_passes_unchanged(values, width, signed):
    (feature,) = schema_of(values).features
    assert (feature.width, feature.signed, feature.offset, feature.step) == (width, signed, 0, 1)


@pytest.mark.parametrize(
    "values",
    [
        np.exp(np.linspace(0, 7, 500)),
        np.linspace(0, 0.01, 500),
        1e6 + np.arange(500.0),
        np.append(np.linspace(0, 1, 499), 1e30),
    ],
    ids=["long tail", "tiny", "far from zero", "one wild value"],
)
def test_no_level_swallows_many_rows(values):
    assert np.bincount(schema_of(values).levels(values[:, None])[:, 0]).max() <= len(values) / 15


@given(
    arrays(float, (12, 3), elements=st.floats(-1e12, 1e12) | st.just(np.nan) | st.just(np.inf)),
    st.integers(1, 3),
)
def test_levels_stay_in_their_fields_and_survive_packing(values, per_beat):
    schema = fit_schema(Table(values[:8]))
    levels, packing = schema.levels(values), Packing(schema, per_beat)
    assert ((levels >= 0) & (levels < 1 << schema.widths)).all()
    for row, beats in zip(levels, packing.pack(levels), strict=True):
        for index, feature in enumerate(schema.features):
            beat, position = packing.place(index)
            word = int.from_bytes(beats[beat].tobytes(), "little") >> position
            assert (word - int(row[index]) - feature.low) % 2**feature.width == 0


def test_categories_and_missing_cells_have_codes():
    frame = pd.DataFrame({"vote": ["y", "n", None], "colour": ["red", "blue", "green"], "size": [1, None, 3]})
    schema = fit_schema(Table.of(frame))
    assert [f.name for f in schema.features] == [
        "vote",
        "colour=blue",
        "colour=green",
        "colour=red",
        "size",
        "size is missing",
    ]
    assert schema.levels(frame).tolist() == [[2, 0, 0, 1, 1, 0], [0, 1, 0, 0, 1, 1], [1, 0, 1, 0, 3, 0]]
    later = pd.DataFrame({"size": [99], "colour": ["pink"], "vote": ["n"]})
    assert schema.levels(later).tolist() == [[0, 0, 0, 0, 3, 0]]
    assert schema.surprises(later) == {"missing": 0, "unseen": 1, "saturated": 1}


@pytest.mark.parametrize(
    "formats, message",
    [({"0": "u3"}, "holds 9"), ({"0": "f32"}, "as in u12"), ({"volts": "u12"}, "'volts'")],
)
def test_a_wrong_input_format_is_refused(formats, message):
    with pytest.raises(svmgate.BadInput, match=message):
        schema_of([1, 9], formats=formats)


def test_other_columns_are_refused():
    schema = fit_schema(Table.of(pd.DataFrame({"a": [1, 2], "b": [3, 4]})))
    for rows, message in [
        (pd.DataFrame({"a": [1], "c": [2]}), "lacks 1 .*: 'b'"),
        ([[1, 2, 3]], "takes 2"),
        ([["x", 1]], "got text"),
        ([1, 2], "shape"),
    ]:
        with pytest.raises(svmgate.BadInput, match=message):
            schema.levels(rows)
