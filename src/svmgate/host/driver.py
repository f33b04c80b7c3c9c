"""A model on a board, from the host's side."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from svmgate.base.arrays import Array, Ints
from svmgate.base.errors import BadInput, CheckFailed
from svmgate.host import protocol
from svmgate.host.link import HELLO, Line, Link, Reply, SerialRequest
from svmgate.host.protocol import Framing, Kind, Status, Traits
from svmgate.models.model import Model

TIMEOUT = 5.0
# Unanswered bytes for a board that keeps up: 27 ms of line, which covers a USB adapter's 16 ms of latency.
OPEN_WINDOW = 8192


class Session:
    """The protocol over any `line`. It gives up when `timeout` seconds pass without progress."""

    def __init__(self, model: Model, line: Line, name: str, timeout: float = TIMEOUT) -> None:
        self.model = self._built = model
        self._framing = Framing(model.schema)
        self._link = Link(line, name, self._framing.request_bytes, timeout)
        hello = self._greet()
        # The model that a bitstream was built from may open it whatever it holds, in order to reload it.
        if self._built_hash != protocol.model_hash(model):
            self._check_model(hello)

    @property
    def repeats(self) -> int:
        """How many requests had to be sent again."""
        return self._link.repeats

    def predict(self, X: Any) -> Array:
        """The board's answer for each row, as the user's labels or in the user's units."""
        return self.model.output.decode(self.answers(self.model.schema.levels(X)))

    def answers(self, levels: Ints) -> Ints:
        """The core's raw answer for each row of levels."""
        framing = self._framing
        rows, most = framing.packing.pack(levels), framing.rows
        groups = [rows[start : start + most] for start in range(0, len(rows), most)]
        size = self._value_bytes * self._values
        requests = [SerialRequest(Kind.ROWS, own.tobytes(), len(own), len(own) * size) for own in groups]
        bodies = [b""] * len(requests)
        expected = protocol.model_hash(self.model)
        # A reloaded model may be slower than the one that the trait was worked out for.
        keeps_up = Traits.KEEPS_UP in self._traits and expected == self._built_hash
        window = OPEN_WINDOW if keeps_up else framing.buffer_bytes
        for index, reply in self._link.exchange(requests, window):
            if reply.status or reply.model_hash != expected:
                self._check_model(reply)
                raise CheckFailed(f"the core on {self._link.name} flagged a row as having the wrong length")
            if index is not None:
                bodies[index] = reply.body
        data = np.frombuffer(b"".join(bodies), dtype=np.uint8).reshape(-1, self._value_bytes)
        values = protocol.answer_values(data, Traits.SIGNED in self._traits)
        return values.reshape(len(levels), self._values) if self.model.output.task == "search" else values

    def load(self, model: Model, writes: Callable[[Model, Model], list[tuple[int, int]]]) -> None:
        """Put `model` into the running core, by the bus `writes` from the model as built to it."""
        name = self._link.name
        self._greet()
        if Traits.RELOADABLE not in self._traits:
            raise BadInput(f"the core on {name} is fixed: build its bitstream with --set reload=true")
        if self._built_hash != protocol.model_hash(self._built):
            raise BadInput(f"to reload {name}, open it with the model that its bitstream was built from")
        sequence = writes(self._built.with_options({"reload": True}), model)
        hold, *tables, release = (SerialRequest(Kind.WRITE, protocol.WRITE.pack(*pair)) for pair in sequence)
        # Repeats arrive out of order, so each step ends before the next begins.
        for step in [SerialRequest(Kind.OPEN)], [hold], tables, [release]:
            self._write(step)
        seal = self._ask(SerialRequest(Kind.SEAL, protocol.model_hash(model)))
        if seal.model_hash != protocol.model_hash(model):
            raise CheckFailed(f"the board on {name} was reset during the reload")
        self.model, self._framing = model, replace(self._framing, schema=model.schema)

    def _write(self, requests: Sequence[SerialRequest]) -> None:
        for index, reply in self._link.exchange(requests, self._framing.buffer_bytes):
            if Status.FAULT in reply.status:
                raise CheckFailed(f"the core on {self._link.name} refused a write")
            if Status.OPEN not in reply.status and requests[index or 0].kind == Kind.WRITE:
                raise CheckFailed(f"the board on {self._link.name} was reset during the reload")

    def _ask(self, request: SerialRequest) -> Reply:
        return next(reply for index, reply in list(self._link.exchange([request], 0)) if index is not None)

    def _greet(self) -> Reply:
        hello = self._ask(HELLO)
        version, traits, word_bits, *rest = protocol.DESCRIPTION.unpack(hello.body)
        if version != protocol.VERSION:
            raise BadInput(
                f"the board on {self._link.name} speaks protocol {version}, not {protocol.VERSION}:"
                " build its bitstream again"
            )
        self._value_bytes, self._values, self._built_hash = rest
        self._traits, self._framing = Traits(traits), Framing(self.model.schema, word_bits)
        self._link.filler = self._framing.request_bytes
        return hello

    def _check_model(self, reply: Reply) -> None:
        name, expected = self._link.name, protocol.model_hash(self.model)
        if Status.OPEN in reply.status:
            raise CheckFailed(
                f"a reload of the board on {name} did not finish: reload it, or reset the board"
            )
        if reply.model_hash != expected:
            raise BadInput(
                f"the board on {name} holds another model: its hash is {reply.model_hash.hex()},"
                f" and this model's is {expected.hex()}"
            )
