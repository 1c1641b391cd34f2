"""The examples of the README and the manual run, and print what the pages show."""

import contextlib
import io
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import momentbounds as mb
from momentbounds import adapt
from momentbounds.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/*.md")),
    ROOT / "benchmarks" / "README.md",
]


def name(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def missing(shown, printed):
    return [line for line in shown if line not in [*printed.splitlines(), "...", ""]]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(python|console)", p.read_text())], ids=name
)
def test_examples(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for kind, body in re.findall(
        r"```(python|console|output)\n(.*?)```", page.read_text(), re.DOTALL
    ):
        if kind == "python":
            with contextlib.redirect_stdout(io.StringIO()) as last_output:
                exec(compile(body, page.name, "exec"), namespace)
            continue
        if kind == "output":
            assert missing(body.splitlines(), last_output.getvalue()) == []
        for example in re.split(r"^\$ momentbounds ", body, flags=re.MULTILINE)[1:]:
            command, *shown = example.splitlines()
            run = cli(*shlex.split(command))
            assert run.status != 2 or run.err.strip() in shown, run.err
            assert missing(shown, run.out + run.err) == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_examples_need_only_a_plain_install(page):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = {re.match(r"[\w-]+", each)[0] for each in project["dependencies"]}
    # A page about an extra, such as dask.md, says how to install it.
    available = {"momentbounds", "sklearn", page.stem, *required, *sys.stdlib_module_names}
    code = "".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    assert set(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE)) <= available


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]*)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page.read_text()):
        assert anchor in anchors(page.parent / (target or page.name))


def test_the_commands_that_answer_the_readmes_questions(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "x,y,p,loss\n" + "".join(f"{i * 37 % 101},1,1,0\n" for i in range(200))
    for file in ("labelled.csv", "held.csv", "new.csv"):
        Path(file).write_text(rows)
    commands = re.findall(r"^\| \[.*\| `(.*)` \|$", PAGES[0].read_text(), re.MULTILINE)
    assert len(commands) > 5
    assert [each for each in commands if cli(*shlex.split(each)).status] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", PAGES[0].read_text(), re.MULTILINE)
    assert command == (ROOT / ".ci" / "run").read_text().splitlines()[-1]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_benchmarks_that_a_page_names_exist(page):
    scripts = re.findall(r"benchmarks/[a-z_]+\.py", page.read_text())
    assert [script for script in scripts if not (ROOT / script).exists()] == []


def test_every_public_name_loads_and_is_documented():
    assert [name for name in mb.__all__ if not getattr(mb, name).__doc__] == []


def test_the_manual_lists_every_public_name_and_command():
    listed = set(re.findall(r"\w+", (ROOT / "docs" / "python.md").read_text()))
    assert {*mb.__all__, *adapt.__all__} - listed == set()
    rows = re.findall(r"^\| `([\w-]+) ", (ROOT / "docs" / "commands.md").read_text(), re.MULTILINE)
    names = {command.callback.__name__.replace("_", "-") for command in app.registered_commands}
    assert set(rows) == names


def test_the_reference_of_statements_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "statement_reference.py"))
    current = script["PAGE"].read_text(encoding="utf-8") == script["page"]()
    assert current, "run scripts/statement_reference.py"
