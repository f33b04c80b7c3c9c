"""A board on a serial port."""

from typing import Self

from svmgate.host.driver import TIMEOUT, Session
from svmgate.host.port import SerialLine
from svmgate.models.model import Model


class Board(Session):
    """A board on a serial port, such as `/dev/ttyUSB1` or `COM4`, that holds `model`.

    An answer is returned only if its request and its reply were both whole and the board still held
    the model. Damaged requests are sent again, and feed no sample of a recording twice.
    """

    def __init__(self, model: Model, port: str, timeout: float = TIMEOUT) -> None:
        self._line = SerialLine(port, timeout)
        try:
            super().__init__(model, self._line, port, timeout)
        except BaseException:
            self.close()
            raise

    def reload(self, model: Model) -> None:
        """Put `model` into the running core, until the board loses power. `predict` then answers for it."""
        from svmgate.hdl.reload import writes

        self.load(model, writes)

    def close(self) -> None:
        self._line.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
