"""The examples of the README and the manual run, and print what the pages show."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import momentbounds as mb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def name(page):
    return page.name


@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(python|console)", p.read_text())], ids=name
)
def test_examples(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for kind, body in re.findall(r"```(python|console)\n(.*?)```", page.read_text(), re.DOTALL):
        if kind == "python":
            exec(compile(body, page.name, "exec"), namespace)
            continue
        for example in re.split(r"^\$ momentbounds ", body, flags=re.MULTILINE)[1:]:
            command, *shown = example.splitlines()
            run = cli(*shlex.split(command))
            assert run.status != 2 or run.err.strip() in shown, run.err
            printed = (run.out + run.err).splitlines()
            assert [line for line in shown if line not in [*printed, "...", ""]] == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]*)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", PAGES[0].read_text(), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text().splitlines()


def test_every_public_name_loads_and_is_documented():
    assert [name for name in mb.__all__ if not getattr(mb, name).__doc__] == []


def test_the_reference_of_statements_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "statement_reference.py"))
    current = script["PAGE"].read_text(encoding="utf-8") == script["page"]()
    assert current, "run scripts/statement_reference.py"
