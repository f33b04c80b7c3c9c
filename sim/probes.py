"""The bench's side of a core's probes: their instances, and the samples that those write."""

from collections.abc import Sequence

import numpy as np

from svmgate.base.arrays import Array, Ints
from svmgate.synth.verilog import NamedProbe

# A line of `samples.hex` is a word and the number of its probe.
LINE = np.dtype([("probe", ">u2"), ("word", ">u8")])


def instances(probes: Sequence[NamedProbe]) -> str:
    """The text of `probes.vh`."""
    return "".join(
        f"probe #({number}, {sum(probe.widths)}, {probe.clocks}) probe{number}"
        f" (clk, {probe.when}, {{{', '.join(reversed(probe.values))}}});\n"
        for number, probe in enumerate(probes)
    )


def read_samples(probes: Sequence[NamedProbe], text: bytes) -> list[Ints]:
    """For each probe, its samples by values. An unknown digit reads as f, and so makes a wrong value."""
    lines = np.frombuffer(bytes.fromhex(text.translate(bytes.maketrans(b"xXzZ", b"ffff")).decode()), LINE)
    words = lines["word"][np.argsort(lines["probe"], kind="stable")].astype(np.uint64)
    ends = np.cumsum(np.bincount(lines["probe"], minlength=len(probes)))
    return [_values(probe, own) for probe, own in zip(probes, np.split(words, ends), strict=False)]


def _values(probe: NamedProbe, words: Array) -> Ints:
    widths = probe.widths * probe.clocks
    words = np.pad(words.reshape(-1, -(-sum(widths) // 64)), [(0, 0), (0, 1)])
    values, start = np.empty((len(widths), len(words)), np.int64), 0
    for value, width in zip(values, widths, strict=True):
        (at, shift), start = divmod(start, 64), start + width
        # At the top of a word, from where an arithmetic or a logical shift brings it down.
        top = (words[:, at] >> shift | words[:, at + 1] << 1 << 63 - shift) << 64 - width
        value[:] = (top.view(np.int64) if probe.signed else top) >> 64 - width
    return values.T
