"""Which samples go into which answer."""

from dataclasses import dataclass

import numpy as np

from svmgate.base.arrays import Array, Ints, require

MAX_WINDOW = 1 << 20
MAX_BLOCKS = 128


@dataclass(frozen=True)
class Windows:
    """An answer follows the first `length` samples of a recording, and then each `hop`.

    Samples are summed in blocks, which overlapping windows share. A window ends with `frames` frames of
    `frame_blocks` blocks of `block` samples. What is left over before them only settles the filters,
    and where they reach back a little further, a recording's first block is short.
    """

    length: int
    hop: int
    block: int
    frames: int
    frame_blocks: int

    def __post_init__(self) -> None:
        require(min(vars(self).values()) > 0 and self.blocks <= MAX_BLOCKS, "a window needs a few blocks")
        require(
            self.lead > -self.block and self.length <= MAX_WINDOW, "the blocks must lie within the window"
        )
        require(self.gap or self.hop % self.block == 0, "windows that overlap must share whole blocks")

    @staticmethod
    def cut(length: int, hop: int, frames: int) -> Windows | None:
        """The fewest blocks that make `frames` frames of nearly as exactly the window as any do."""
        blocks = {length // frames, *(hop // parts for parts in range(1, MAX_BLOCKS + 1) if hop % parts == 0)}
        cuts = [
            Windows(length, hop, block, frames, per_frame)
            for block in sorted(blocks - {0}, reverse=True)
            for per_frame in (length // block // frames, length // block // frames + (hop < length))
            if 0 < per_frame <= MAX_BLOCKS // frames
            and (frames * per_frame - 1) * block < length
            and (hop % block == 0 or hop > frames * per_frame * block)
        ]
        least = min((abs(cut.lead) for cut in cuts), default=0)
        return next((cut for cut in cuts if abs(cut.lead) <= least + length / 16), None)

    @property
    def blocks(self) -> int:
        return self.frames * self.frame_blocks

    @property
    def frame(self) -> int:
        """The samples in a frame."""
        return self.frame_blocks * self.block

    @property
    def lead(self) -> int:
        """The samples before a window's first block."""
        return self.length - self.blocks * self.block

    @property
    def first_run(self) -> int:
        """The samples up to a recording's first block or, if there are none, to its end."""
        return self.lead if self.lead > 0 else self.block + self.lead

    @property
    def gap(self) -> int:
        """The samples between one window's blocks and the next one's."""
        return max(self.hop - self.blocks * self.block, 0)

    @property
    def hop_blocks(self) -> int:
        """The blocks that are new in each window."""
        return (self.hop - self.gap) // self.block

    def ends(self, start: int, stop: int) -> tuple[Ints, Array]:
        """Where blocks and gaps end among samples `start` to `stop`, from `start`, and which are blocks."""
        hops = np.arange(max(start - self.lead, 0) // self.hop, max(stop - self.lead, 0) // self.hop + 1)
        steps = np.arange(self.hop_blocks + 1)
        ends = self.lead + self.hop * hops[:, None] + self.block * steps - start
        inside = (ends > 0) & (ends <= stop - start)
        return ends[inside], np.broadcast_to(steps > 0, ends.shape)[inside]

    def count(self, samples: int) -> int:
        """The answers to a recording. A short one is filled up with its last sample."""
        return max(1, 1 + (samples - self.length) // self.hop)
