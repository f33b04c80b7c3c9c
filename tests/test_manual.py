"""The README, the quick start and the sensor example run as written, and the reference is complete."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer

import svmgate
from svmgate.cli import app

ROOT = Path(__file__).resolve().parents[1]
# CI runs these itself, to install the project and to start the tests.
SET_UP = ("pip install", "git clone", "cd svmgate", "make ", "pytest")
# A block in any other language must be listed here, so that none goes unrun by mistake.
OUTPUT = ("text", "json")
PORT = "/dev/ttyUSB1"


def steps(page):
    """Each Python block and each shell command of a page, in order."""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        assert language in ("python", "sh", *OUTPUT), f"{page.name} has a block marked {language!r}"
        if language == "python":
            yield [sys.executable, "-c", block]
        elif language == "sh":
            commands = re.findall(r"""(?:"[^"]*"|'[^']*'|\\\n|#.*|.)+""", block)
            yield from (["bash", "-ec", command] for command in commands if not command.startswith(SET_UP))


def run(command, folder, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
    return done.stdout


def test_the_readme_and_the_quick_start(tmp_path):
    """There is no board here: a stub stands in for its programmer, and the emulator for its port."""
    (tmp_path / "iceprog").write_text('#!/bin/sh\ntest -s "$1"\n')
    (tmp_path / "iceprog").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    for page in (ROOT / "docs" / "quickstart.md", ROOT / "README.md"):
        folder = tmp_path / page.stem
        folder.mkdir()
        (folder / "examples").symlink_to(ROOT / "examples")
        commands = list(steps(page))
        assert any("svmgate build" in command[-1] for command in commands), page.name
        for *program, text in commands:
            with ExitStack() as stack:
                if PORT in text:
                    model = svmgate.load(folder / re.search(r"\S+\.safetensors", text)[0])
                    text = text.replace(PORT, stack.enter_context(svmgate.emulate(model)).port)
                run([*program, text], folder, env=os.environ | {"PATH": path})


def test_the_sensor_example(tmp_path):
    output = run([sys.executable, ROOT / "examples" / "sensor_to_board.py", "digits"], tmp_path)
    assert float(output.split("%")[0]) > 90
    assert re.search(r"^board: +(\d ){9}\d$", output, re.M)


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_the_reference_has_every_command_and_option(name):
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert re.search(rf"^\| `{name}[ `]", reference, re.M)
    for option in typer.main.get_command(app).commands[name].params:
        flags = [flag for flag in option.opts + option.secondary_opts if flag.startswith("-")]
        assert not flags or any(re.search(rf"[` ]{flag}[` ]", reference) for flag in flags), flags


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in svmgate.__all__ if not re.search(rf"`{name}[(`]", reference)] == []


def test_help_loads_nothing_heavy(tmp_path):
    loaded = run([sys.executable, "-c", "import sys, svmgate.cli; print(*sys.modules)"], tmp_path).split()
    assert not {"numpy", "amaranth", "pyarrow", "jinja2"} & set(loaded)
