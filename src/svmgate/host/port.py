"""A serial port as a link's line."""

import errno
import os
import time
from contextlib import suppress

import serial

from svmgate.base.errors import BadInput, CheckFailed
from svmgate.host.protocol import BAUD

POLL_SECONDS = 0.02


class SerialLine:
    def __init__(self, port: str, timeout: float) -> None:
        try:
            # Exclusive, because two programs on one line would each damage the other's requests.
            self._serial = serial.Serial(
                os.fspath(port), timeout=POLL_SECONDS, write_timeout=timeout, exclusive=True
            )
        except (OSError, ValueError) as error:
            raise BadInput(f"cannot open the serial port {port}: {_cause(error)}") from error
        try:
            self._serial.baudrate = BAUD
        except (OSError, ValueError) as error:
            # So macOS answers for a pseudo-terminal, which needs no rate.
            if getattr(error, "errno", None) != errno.ENOTTY:
                self.close()
                raise BadInput(f"the serial port {port} cannot do {BAUD:,} baud: {_cause(error)}") from error
        # Cuts an FTDI adapter's latency from 16 ms to 1 ms. Only Linux has it, and only for real ports.
        with suppress(AttributeError, NotImplementedError, ValueError):
            self._serial.set_low_latency_mode(True)

    def send(self, data: bytes) -> None:
        try:
            self._serial.write(data)
        except OSError as error:
            raise CheckFailed(f"cannot write to {self._serial.port}: {_cause(error)}") from error

    def receive(self) -> bytes:
        try:
            return self._serial.read(self._serial.in_waiting or 1)
        except OSError as error:
            raise CheckFailed(f"cannot read from {self._serial.port}: {_cause(error)}") from error

    def seconds(self) -> float:
        return time.monotonic()

    def close(self) -> None:
        self._serial.close()


def _cause(error: Exception) -> str:
    if isinstance(error.__context__, BlockingIOError):
        return "another program has it open"
    if getattr(error.__context__, "args", ())[:1] == (errno.ENOTTY,):
        return "it is not a serial port"
    number = getattr(error, "errno", None)
    return os.strerror(number) if number else str(error)
