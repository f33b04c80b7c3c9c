"""A model file gives back its model, or is refused."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svmgate
from svmgate.models.model import fingerprint

X = np.random.default_rng(0).normal(size=(60, 3))


@pytest.fixture(scope="module")
def model():
    return svmgate.train(X, X[:, 0] > 0, engine="lns", settings={"C": 1})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("model") / "model.safetensors"


@given(
    labels=st.one_of(
        st.lists(kind, min_size=2, max_size=2, unique=True)
        for kind in (st.text(), st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(-1e300, 1e300))
    ),
    columns=st.lists(st.text(), min_size=3, max_size=3, unique=True),
)
def test_names_and_labels_come_back_as_they_were(model, path, labels, columns):
    schema, output = (
        replace(model.schema, columns=tuple(columns)),
        replace(model.output, labels=tuple(labels)),
    )
    saved = replace(model, schema=schema, output=output)
    saved.save(path)
    loaded = svmgate.load(path)
    assert repr((loaded.labels, loaded.schema.columns)) == repr((saved.labels, saved.schema.columns))
    assert fingerprint(loaded) == fingerprint(saved)
    np.testing.assert_array_equal(loaded.predict(X), saved.predict(X))


@given(place=st.floats(0, 1, exclude_max=True), flip=st.integers(1, 255), cut=st.booleans())
def test_damage_never_changes_a_model(model, path, place, flip, cut):
    model.save(path)
    content = bytearray(path.read_bytes())
    at = int(place * len(content))
    content[at] ^= flip
    path.write_bytes(content[:at] if cut else content)
    try:
        assert fingerprint(svmgate.load(path)) == fingerprint(model)
    except svmgate.BadInput as error:
        assert path.name in str(error)


def test_huge_claims_are_refused(path):
    header = b'{"t000":{"dtype":"F64","shape":[1000000000000],"data_offsets":[0,8000000000000]}}'
    for content in (struct.pack("<Q", 1 << 60) + header, struct.pack("<Q", len(header)) + header):
        path.write_bytes(content)
        with pytest.raises(svmgate.BadInput, match="damaged"):
            svmgate.load(path)
