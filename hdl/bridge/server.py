"""The bridge's state machine: requests in, replies out.

Rows go to the core as they arrive, since a wrong row changes nothing and the reply's status says whether
the request was whole. A write waits for its checksum.
"""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from svmgate.hdl.bridge.parts import Unpacker
from svmgate.hdl.core import Core
from svmgate.host import protocol
from svmgate.host.protocol import CRC_BYTES, HASH_BYTES, HEADER, SYNC, TRAILER, Framing, Kind


def is_reloadable(core: Core) -> bool:
    return "bus" in core.signature.members


class Server(wiring.Component):
    """Answer the requests in `received`. `first` and `checksum` mark the ends of each reply."""

    def __init__(self, core: Core, framing: Framing, description: bytes, model_hash: bytes) -> None:
        self.packing, self.reloadable = core.packing, is_reloadable(core)
        self.framing, self.description = framing, description
        self.model_hash = int.from_bytes(model_hash, "little")
        super().__init__(
            {
                "received": In(stream.Signature(8, always_ready=True)),
                "reply": Out(stream.Signature(8)),
                "first": Out(1),
                "checksum": Out(1),
                "rows": Out(stream.Signature(core.i.payload.shape())),
                "answers": In(stream.Signature(core.o.payload.shape())),
                "writes": Out(stream.Signature(8 * protocol.WRITE.size)),
                "refused": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        framing, reply = self.framing, self.reply
        m.submodules.buffer = buffer = SyncFIFOBuffered(width=8, depth=framing.buffer_bytes + 1)
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=1).create()
        m.submodules.unpacker = unpacker = Unpacker(
            framing.packing.slot_widths, self.packing, self.rows.payload.shape()
        )
        wiring.connect(m, unpacker.o, wiring.flipped(self.rows))

        # Requests are read a bit a clock, which is five times the line's speed and keeps the CRC small.
        byte, index, take = buffer.r_data, Signal(3), Signal()
        bit, byte_taken = byte.bit_select(index, 1), take & (index == 7)
        m.d.sync += index.eq(index + take)
        m.d.comb += [
            buffer.w_data.eq(self.received.payload),
            buffer.w_en.eq(self.received.valid),
            buffer.r_en.eq(byte_taken),
            crc.data.eq(bit),
            crc.valid.eq(take),
            unpacker.i.payload.eq(bit),
        ]

        limit = framing.rows
        unread, unanswered = Signal(range(limit + 1)), Signal(range(limit + 1))
        kinds = list(Kind) if self.reloadable else [Kind.HELLO, Kind.ROWS]
        asked = {kind: Signal(name=kind.name.lower()) if kind in kinds else Const(0) for kind in Kind}
        damaged, fault, is_open = Signal(), Signal(), Signal()
        held = Signal(8 * HASH_BYTES, init=self.model_hash)
        status = Cat(damaged, fault, is_open, Const(0, 5))
        ending = Cat(*(Const(value, 8) for value in self.description), status, held)
        length = len(self.description) + TRAILER.size + CRC_BYTES
        count = Signal(range(length))

        def advance(step: Value, total: int, state: str) -> None:
            """Count steps, and go to `state` with the last."""
            with m.If(step):
                m.d.sync += count.eq(count + 1)
                with m.If(count == total - 1):
                    m.d.sync += count.eq(0)
                    m.next = state

        with m.FSM():
            with m.State("hunt"):
                m.d.comb += [crc.start.eq(1), buffer.r_en.eq(byte != SYNC)]
                m.d.sync += [count.eq(0), fault.eq(0)]
                with m.If(buffer.r_rdy & (byte == SYNC)):
                    m.next = "header"
            with m.State("header"):
                m.d.comb += [
                    take.eq(buffer.r_rdy & ((index != 7) | reply.ready)),
                    reply.valid.eq(index == 7),
                    reply.payload.eq(byte),
                    self.first.eq(count == 0),
                ]
                advance(byte_taken, HEADER.size, "body")
                with m.If(byte_taken & (count == 1)):
                    m.d.sync += [asked[kind].eq(byte == kind) for kind in kinds]
                    with m.If(~byte.matches(*kinds)):
                        m.next = "hunt"
                with m.If(byte_taken & (count == HEADER.size - 1)):
                    # An open core holds rows back, and they would block the writes that release it.
                    with m.If(Mux(asked[Kind.ROWS] & ~is_open, byte > limit, byte != 0)):
                        m.next = "hunt"
                    with m.Else():
                        m.d.sync += [unread.eq(byte), unanswered.eq(byte)]
            with m.State("body"):
                with m.If(index != 0):
                    m.d.comb += take.eq(1)
                with m.Elif(unread != 0):
                    m.next = "row"
                if self.reloadable:
                    with m.Elif(asked[Kind.WRITE] | asked[Kind.SEAL]):
                        m.next = "operand"
                with m.Else():
                    m.next = "check"
            with m.State("row"):
                m.d.comb += [unpacker.i.valid.eq(buffer.r_rdy), take.eq(buffer.r_rdy & unpacker.i.ready)]
                with m.If(unpacker.done):
                    m.d.sync += unread.eq(unread - 1)
                    m.next = "body"
            with m.State("check"):
                m.d.comb += take.eq(buffer.r_rdy)
                advance(byte_taken, CRC_BYTES, "finish")
            with m.State("finish"):
                m.d.sync += [
                    damaged.eq(~crc.match_detected),
                    count.eq(Mux(asked[Kind.HELLO], 0, len(self.description))),
                ]
                with m.If(unanswered == 0):
                    m.next = "act" if self.reloadable else "trailer"
            with m.State("trailer"):
                m.d.comb += [
                    reply.valid.eq(1),
                    reply.payload.eq(ending.word_select(count, 8)),
                    self.checksum.eq(count >= length - CRC_BYTES),
                ]
                advance(reply.ready, length, "hunt")
            if self.reloadable:
                operand = self.writes.payload
                with m.State("operand"):
                    m.d.comb += take.eq(buffer.r_rdy)
                    with m.If(take):
                        m.d.sync += operand.eq(Cat(operand[1:], bit))
                    advance(byte_taken, len(operand) // 8, "check")
                with m.State("act"):
                    # Only an open core changes, so writes that outlast a power cycle are never sealed.
                    with m.If(~damaged & asked[Kind.OPEN]):
                        m.d.sync += is_open.eq(1)
                    with m.If(~damaged & is_open & asked[Kind.SEAL]):
                        m.d.sync += [is_open.eq(0), held.eq(operand)]
                    m.next = "trailer"
                    with m.If(~damaged & is_open & asked[Kind.WRITE]):
                        m.next = "write"
                with m.State("write"):
                    m.d.comb += self.writes.valid.eq(1)
                    with m.If(self.writes.ready):
                        m.d.sync += fault.eq(self.refused)
                        m.next = "trailer"

        answer, part = self.answers.payload, Signal(range(len(self.answers.payload.data) // 8))
        with m.If(self.answers.valid):
            m.d.comb += [reply.valid.eq(1), reply.payload.eq(answer.data.word_select(part, 8))]
            with m.If(reply.ready):
                m.d.sync += part.eq(part + 1)
                with m.If(part == len(answer.data) // 8 - 1):
                    m.d.comb += self.answers.ready.eq(1)
                    m.d.sync += [
                        part.eq(0),
                        unanswered.eq(unanswered - answer.last),
                        fault.eq(fault | answer.error),
                    ]
        return m
