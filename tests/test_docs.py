"""The manual is true: `sh` and `python` blocks run, and `bash` blocks, which need data sets, use real options."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from support import ROOT

from sameface.cli import app

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh|python")], ids=lambda page: page.name)
def test_examples_run(page, people, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(people, tmp_path / "people")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks(page, "sh|python"):
        program = (
            [sys.executable, "-c", code]
            if language == "python"
            else ["sh", "-ec", code.replace("pip install . && ", "")]
        )
        result = subprocess.run(program, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, f"{code}\n{result.stderr}"


@each_page
def test_commands_and_options_exist(page):
    commands = typer.main.get_command(app).commands
    for name, rest in re.findall(
        r"(?:^|`|-m )sameface ([a-z]+)( [^`\n]*)", page.read_text().replace("\\\n", ""), re.MULTILINE
    ):
        if "--" in rest:
            variants = [commands[name], *getattr(commands[name], "commands", {}).values()]
            known = {
                flag
                for command in variants
                for option in command.params
                for flag in option.opts + option.secondary_opts
            }
            assert set(re.findall(r"--[a-z-]+", rest)) <= known | {"--help"}


@each_page
def test_files_and_tests_that_are_named_exist(page):
    text = page.read_text()
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []
    sources = [path.as_posix() for folder in ("src", "tests", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    assert [
        name for name in re.findall(r"`([\w/]+\.py)`", text) if not any(path.endswith(name) for path in sources)
    ] == []
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert [name for name in re.findall(r"`(test_\w+)`", text) if f"def {name}" not in tests] == []
