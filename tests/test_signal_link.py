"""The driver against the simulated bridge of a core of signals, on a clean line and on a bad one."""

from contextlib import closing

import numpy as np
import pytest
from test_frontend import random_recordings, random_signal_model

from svmgate.hdl.bridge.top import Bridge
from svmgate.hdl.build import build_core
from svmgate.host.driver import Session
from svmgate.host.protocol import model_hash
from svmgate.sim.emulate import bridge_cable

# On the simulation's clock: 900 byte times.
TIMEOUT = 0.003


def cable_to(model, hz=12_000_000):
    return closing(bridge_cable(Bridge(build_core(model), model_hash(model), hz)))


def samples_of(model, levels):
    return levels + [feature.low for feature in model.inputs.features]


@pytest.mark.parametrize("seed", range(4))
def test_a_clean_line_needs_no_repeat(seed):
    model = random_signal_model(seed)
    recordings = list(random_recordings(model.front, np.random.default_rng(seed), 2))
    recordings.append(recordings[0][:1])
    with cable_to(model, [12_000_000, 25_000_000][seed % 2]) as cable:
        session = Session(model, cable, "cable", TIMEOUT)
        np.testing.assert_array_equal(session.answers(recordings), model.level_answers(recordings))
        assert session.repeats == 0
