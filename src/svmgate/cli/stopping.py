"""End a command promptly on a signal, and leave no process or scratch folder behind.

Python runs a signal's handler only in the main thread, between its calls of compiled code, and nothing can
interrupt a worker thread. So a thread of its own hears the signal, and sees the end through.
"""

import gc
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from types import FrameType
from typing import Any

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
# How long the command has to unwind and exit by itself.
GRACE_SECONDS = 2.0


class _Stop:
    number, childless, raised = 0, False, False

    def handle(self, number: int, frame: FrameType | None) -> None:
        # Unwinding kills a direct child, whose own children could then not be found.
        while not self.childless:
            time.sleep(0.01)
        # A repeat must not cut a clean-up short, but ends a wait for worker threads.
        if not self.raised or (frame and frame.f_code.co_filename == threading.__file__):
            self.raised = True
            raise KeyboardInterrupt

    def watch(self, wakeup: socket.socket) -> None:
        while (heard := wakeup.recv(1)) and heard[0] not in SIGNALS:
            pass
        if not heard:
            return wakeup.close()
        self.number = heard[0]
        try:
            sys.addaudithook(_refuse_children)
            _end_children()
            self.childless, deadline = True, time.monotonic() + GRACE_SECONDS
            while time.monotonic() < deadline:
                time.sleep(0.1)
                if sys.platform != "win32":
                    signal.pthread_kill(threading.main_thread().ident or 0, self.number)
            _end_children()
            _remove_scratch()
        finally:
            os._exit(128 + self.number)


def _refuse_children(event: str, _: Any) -> None:
    if event == "subprocess.Popen":
        raise KeyboardInterrupt


def _end_children() -> None:
    import psutil

    def family() -> set[Any]:
        members = set()
        for process in psutil.Process().children(recursive=True):
            # joblib's trackers free its semaphores after we end, and then end too.
            with suppress(psutil.Error):
                if "resource_tracker" not in " ".join(process.cmdline()):
                    members.add(process)
        return members

    # The youngest go first, so that a compiler's driver sees a failure and removes its temporary files.
    known = family()
    for process in known:
        with suppress(psutil.Error):
            if not process.children():
                process.kill()
    time.sleep(0.2 if known else 0)
    # The rest are frozen until no new one shows, since the child of a dead parent cannot be found.
    frozen: set[Any] = set()
    while fresh := (known | family()) - frozen:
        frozen |= fresh
        for process in fresh:
            with suppress(psutil.Error):
                process.suspend()
    for process in frozen:
        with suppress(psutil.Error):
            process.kill()


def _remove_scratch() -> None:
    """What the threads that are still computing would have removed."""
    gc.unfreeze()
    for folder in gc.get_objects():
        if type(folder) is TemporaryDirectory:
            with suppress(OSError):
                folder.cleanup()
    _release_cache()


def _release_cache() -> None:
    """Free this process's part of the cache, and that of the workers that were killed."""
    from svmgate.base import cache

    with suppress(OSError, ValueError):
        cache.release()
        cache.tidy()


@contextmanager
def stoppable() -> Iterator[None]:
    """Make each of `SIGNALS` a KeyboardInterrupt in the block. If that fails it, the status is 128 + N."""
    stop, (wakeup, bell) = _Stop(), socket.socketpair()
    bell.setblocking(False)
    threading.Thread(target=stop.watch, args=(wakeup,), daemon=True).start()
    earlier = signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
    # What `nohup` or a shell has set to be ignored stays so.
    handlers = {n: signal.signal(n, stop.handle) for n in SIGNALS if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    except BaseException as error:
        if stop.number and getattr(error, "code", 1):
            sys.exit(128 + stop.number)
        raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_IGN if stop.number else handler)
        signal.set_wakeup_fd(earlier)
        bell.close()
        if stop.number:
            _release_cache()
