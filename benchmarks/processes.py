"""The time and memory of a command, with all the processes that it starts."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

SAMPLE_SECONDS = 0.1


class Failed(SystemExit):
    """A command failed, so its time means nothing and the benchmark stops."""


@dataclass(frozen=True)
class Cost:
    """Wall time, and the most memory that the processes held at once."""

    seconds: float
    megabytes: float
    output: str
    errors: str

    @property
    def result(self) -> dict[str, Any]:
        """What `--json` printed."""
        return json.loads(self.output)

    def __str__(self) -> str:
        return f"{self.seconds:.1f} / {self.megabytes:,.0f}"

    def growth(self, smaller: Cost) -> str:
        return f"{self.seconds / smaller.seconds:.1f} / {self.megabytes / smaller.megabytes:.1f}"


def measure(line: Sequence[object], **options: Any) -> Cost:
    with (
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
        ThreadPoolExecutor(1) as pool,
    ):
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, line)), stdout=output, stderr=errors, **options)
        root, ended = psutil.Process(process.pid), pool.submit(process.wait)
        while wait([ended], SAMPLE_SECONDS).not_done:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in [root, *root.children(recursive=True)]))
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise Failed(f"error: exit {process.returncode} from {process.args}:\n{errors.read()[-2000:]}")
        return Cost(seconds, peak / 1e6, output.read(), errors.read())


def command(*arguments: object) -> Cost:
    """Run `svmgate` as a user does."""
    return measure([Path(sys.executable).with_name("svmgate"), *arguments, "--json"])
