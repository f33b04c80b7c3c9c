"""A command that is stopped leaves no process and no scratch folder."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from standins import small_model

from svmgate.sim import tools

MAIN = "from svmgate.cli import main; main()"
# A thread that nothing can interrupt, with a scratch folder and a grandchild.
STUCK = """
import subprocess, tempfile, time
from concurrent.futures import ThreadPoolExecutor
from svmgate.cli.stopping import stoppable

def work():
    with tempfile.TemporaryDirectory():
        subprocess.Popen(["sh", "-c", "sleep 500; true"], start_new_session=True)
        time.sleep(500)

with stoppable(), ThreadPoolExecutor(1) as pool:
    pool.submit(work).result()
"""


def stop(folder, arguments, awaited, number):
    """Send the signal once `awaited` is in a descendant's command line. Returns the status and stderr."""
    (folder / "tmp").mkdir()
    path = f"{tools.provide('iverilog')[0].parent}{os.pathsep}{os.environ['PATH']}"
    own = {"SVMGATE_CACHE": str(folder / "cache"), "TMPDIR": str(folder / "tmp"), "PATH": path}
    # The tests may themselves run under `nohup`, or in a shell's background.
    script = f"import signal; signal.signal({number:d}, signal.SIG_DFL)\n{arguments[0]}"
    command = [sys.executable, "-c", script, *arguments[1:]]
    with psutil.Popen(command, cwd=folder, env=os.environ | own, stderr=subprocess.PIPE, text=True) as main:
        while awaited not in " ".join(map(command_line, children := main.children(True))):
            assert main.poll() is None, main.stderr.read()
            time.sleep(0.02)
        main.send_signal(number)
        errors = main.communicate(timeout=120)[1]
    for _ in range(100):
        if not (left := [child for child in children if command_line(child)]):
            break
        time.sleep(0.05)
    assert not left
    return main.returncode, errors


def command_line(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


@pytest.mark.parametrize(
    "number, awaited", [(signal.SIGTERM, "run_nextpnr"), (signal.SIGHUP, "run_yosys"), (signal.SIGINT, "vvp")]
)
def test_a_stopped_command_leaves_nothing(tmp_path, number, awaited):
    small_model("lns").save(tmp_path / "model")
    (tmp_path / "rows.csv").write_text((",".join("1" * len(small_model("lns").schema.widths)) + "\n") * 9000)
    command = ["build", "model", "-o", "out"]
    if awaited == "vvp":
        command = ["simulate", "model", "rows.csv", "--simulator", "iverilog"]
    status, errors = stop(tmp_path, [MAIN, *command], awaited, number)
    assert status == 128 + number and "Traceback" not in errors and "error" not in errors
    assert not (tmp_path / "out").exists() and not list((tmp_path / "tmp").iterdir())
    assert not list(tmp_path.rglob("run-*"))


def test_a_busy_thread_does_not_hold_the_end_up(tmp_path):
    status, errors = stop(tmp_path, [STUCK], "sleep 500", signal.SIGTERM)
    assert status == 143 and "Traceback" not in errors
    assert not list((tmp_path / "tmp").iterdir())


def test_a_tool_ends_with_a_program_that_is_killed(tmp_path):
    # Yosys waits for ever for commands from this pipe.
    os.mkfifo(tmp_path / "pipe.ys")
    script = "from svmgate.synth.tools import run_tool; run_tool('yosys', ['-s', 'pipe.ys'], '.')"
    assert stop(tmp_path, [script], "run_yosys", signal.SIGTERM)[0] == -signal.SIGTERM
