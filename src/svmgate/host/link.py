"""Requests over a serial line that may lose, change or add bytes: see docs/protocol.md."""

import bisect
import secrets
import zlib
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from svmgate.base.errors import CheckFailed
from svmgate.host.protocol import BUSY, CRC_BYTES, DESCRIPTION, FILLER, HEADER, SYNC, TRAILER, Kind, Status

ATTEMPTS = 10
# After these shares of the timeout without progress, the link asks what became of its requests.
PROBES = (0.1, 0.3, 0.6)


class Line(Protocol):
    """The bytes under a link."""

    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """What has arrived, after a short wait if nothing has."""

    def seconds(self) -> float:
        """A clock for timeouts."""


@dataclass(frozen=True)
class SerialRequest:
    """`reply_bytes` is the length of the body that the reply will have."""

    kind: Kind
    body: bytes = b""
    rows: int = 0
    reply_bytes: int = 0

    def __len__(self) -> int:
        return HEADER.size + len(self.body) + CRC_BYTES


@dataclass(frozen=True)
class Reply:
    body: bytes
    status: Status
    model_hash: bytes


HELLO = SerialRequest(Kind.HELLO, reply_bytes=DESCRIPTION.size)


def checksum(data: bytes | bytearray) -> bytes:
    return zlib.crc32(data).to_bytes(CRC_BYTES, "little")


class Link:
    """Numbers, sends and repeats requests until each has a whole reply.

    `filler` bytes finish any request that the board is still reading. `name` is the port, for messages.
    """

    def __init__(self, line: Line, name: str, filler: int, timeout: float) -> None:
        self.line, self.name, self.filler, self.timeout = line, name, filler, timeout
        self.repeats = 0
        # Whether a run of `BUSY` counts as progress.
        self.may_be_busy = False
        # A random start keeps an earlier program's replies from passing for ours.
        self._number = secrets.randbits(16)
        self._heard = bytearray()
        # By header, in the order sent: each request, and its index or None for a probe.
        self._flying: dict[bytes, tuple[SerialRequest, int | None]] = {}

    def exchange(self, requests: Sequence[SerialRequest], window: int) -> Iterator[tuple[int | None, Reply]]:
        """Yield each request's index and reply, once, keeping up to `window` bytes unanswered.

        The replies to the link's own probes come too, with the index None: they tell the board's state.
        """
        self._flying.clear()
        waiting, attempts = deque(range(len(requests))), Counter[int]()
        left, noise, probes, progress = len(requests), 0, 0, self.line.seconds()
        while left:
            unanswered = sum(len(request) for request, at in self._flying.values() if at is not None)
            frames = []
            while waiting and (unanswered + len(requests[waiting[0]]) <= window or not unanswered):
                unanswered += len(requests[waiting[0]])
                frames.append(self._frame(requests[waiting[0]], waiting.popleft()))
            if frames:
                self.line.send(b"".join(frames))
            arrived = self.line.receive()
            self._heard += arrived
            noise += len(arrived)
            for index, reply in self._outcomes():
                if reply is not None:
                    yield index, reply
                if index is None:
                    continue
                noise, probes, progress = 0, 0, self.line.seconds()
                if reply is not None:
                    left -= 1
                    continue
                self.repeats += 1
                attempts[index] += 1
                if attempts[index] == ATTEMPTS:
                    raise CheckFailed(f"the line to {self.name} damaged one request {ATTEMPTS} times running")
                bisect.insort(waiting, index)
            now = self.line.seconds()
            replying = self._flying.get(bytes(self._heard[: HEADER.size]), (HELLO, None))[1] is not None
            if arrived and (replying or (set(arrived) == {BUSY} and self.may_be_busy)):
                probes, progress = 0, now
            if now - progress > self.timeout:
                heard = f"sent {noise} bytes but no whole reply" if noise else "gave no answer"
                raise CheckFailed(
                    f"{self.name} {heard} in {self.timeout:g} s: check the port, and that the board holds"
                    " an svmgate bitstream"
                )
            if probes < len(PROBES) and now - progress > PROBES[probes] * self.timeout:
                self.line.send(bytes([FILLER]) * self.filler + self._frame(HELLO, None))
                probes += 1

    def _frame(self, request: SerialRequest, index: int | None) -> bytes:
        self._number = (self._number + 1) % 2**16
        header = HEADER.pack(SYNC, request.kind, self._number, request.rows)
        self._flying[header] = request, index
        return header + request.body + checksum(header + request.body)

    def _outcomes(self) -> Iterator[tuple[int | None, Reply | None]]:
        """Requests whose fate is now known: a reply, or None where the request or its reply was lost."""
        heard, start, keep = self._heard, -1, None
        while (start := heard.find(SYNC, start + 1)) >= 0:
            header = bytes(heard[start : start + HEADER.size])
            if header not in self._flying:
                keep = start if keep is None and len(header) < HEADER.size else keep
                continue
            request, index = self._flying[header]
            trailer = start + HEADER.size + request.reply_bytes
            end = trailer + TRAILER.size + CRC_BYTES
            if len(heard) < end:
                # It may never end, so look on for a later reply.
                keep = start if keep is None else keep
                continue
            whole = heard[end - CRC_BYTES : end] == checksum(heard[start : end - CRC_BYTES])
            if not whole:
                del self._flying[header]
                yield index, None
                continue
            # The board answers in order, so all that was sent earlier is lost.
            while (oldest := next(iter(self._flying))) != header:
                yield self._flying.pop(oldest)[1], None
            del self._flying[header]
            status, model_hash = TRAILER.unpack_from(heard, trailer)
            reply = Reply(bytes(heard[start + HEADER.size : trailer]), Status(status), model_hash)
            yield index, None if status & (Status.DAMAGED | Status.EARLY) else reply
            start, keep = end - 1, None
        del heard[:keep]
