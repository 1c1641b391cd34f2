"""Lists the public interface, one fact a line, by the rule at the top of docs/python.md.

At a release, `python tests/released/survey.py` adds what is newly shown to interface.txt.
"""

import contextlib
import dataclasses
import functools
import inspect
import io
import json
import re
import shlex
import tempfile
from pathlib import Path
from types import FunctionType

import numpy as np
import typer

import momentbounds as mb
from momentbounds import adapt
from momentbounds.cli.app import app, run

RECORD = Path(__file__).with_name("interface.txt")
ROOT = Path(__file__).parents[2]
COMMANDS = (
    "audit source.csv --draw 20 -o drawn.csv",
    "audit source.csv --loss loss --tolerance 0.3",
    "audit labels.csv --label y --prediction p --by month",
    "bracket --moments 0.5,0.3 --tail 0.9 --quantile 0.5",
    "bracket --moments 0,1 --cvar 0.9",
    "bracket --moments mu,v --tail t",
    "plan --l1 0.01 --d 1",
    "derive legendre-sums --m 3",
    "fit --moments 1,1.5 --support 0:inf --errors 0.01",
    "fit source.csv --m 2 --columns a,b --cross",
    "worst-case tv kl --effort 0.05",
    "certify source.csv target.csv --loss loss --epsilon 0.1 --tolerance 0.9 --m 2",
    "chain tv kl --value 0.1",
    "chain tv kl --latex",
    "check 'beta(2, 3)' 'beta(2, 3.1)' --m 3",
    "check --sweep 3",
    "distances source.csv target.csv --metrics kolmogorov,cmd",
    "errata W1",
    "evaluate --m 5 --k 1e10",
    "evaluate --m 5 --k 1e10 --latex",
    "fit source.csv --m 2 --columns a,b",
    "fit --moments 0.5,0.3 --digits 20",
    "plan --m 5 --slack 0.05",
    "show",
    "show theorem-3.2",
    "show theorem-2.7 --set k=1e4 --set vc=6 --set delta=0.05",
    "show theorem-2.7 --set vc=6 --set delta=0.05 --solve k --slack 0.05",
    "sketch source.csv",
)


def samples():
    rng = np.random.default_rng(0)
    return rng.uniform(size=(200, 2)), rng.beta(1.2, 1, size=(200, 2)), rng.random(200) < 0.1


def example_results():
    source, target, losses = samples()
    theorem = mb.statement("theorem-2.7")
    domain = np.repeat([0, -1], 200)
    dipals = adapt.DIPALS(n_components=1).fit(
        np.vstack([source, target]), np.r_[source[:, 0], np.full(200, np.nan)], sample_domain=domain
    )
    known = mb.MomentClass([0.5, 0.3], support=(0, 1))
    joint = mb.fit_maxent({(1, 0): 0.5, (0, 1): 0.5, (1, 1): 0.3})
    return [
        known,
        known.sf(0.9),
        known.formula("sf", 0.9),
        mb.JointMoments([0], [[1]]),
        mb.plan(l1=0.01, d=1),
        joint,
        mb.audit(losses, tolerance=0.3, by=source[:, 0] > 0.5),
        mb.derive("legendre-sums", m=3),
        mb.draw_rows(source, 20),
        mb.fit_maxent([1, 1.5], support=(0, np.inf)),
        mb.worst_case("tv", "kl", effort=0.05),
        mb.certify(source, target, losses, epsilon=0.1, tolerance=0.9, m=2),
        mb.chain("cmd", "levy", value=0.01, support=(0, 1), m=3),
        mb.check("beta(2, 3)", "beta(2, 3.1)", m=3),
        mb.check(source, target, m=3, support=(0, 1)),
        mb.classifier_divergence(source, target),
        mb.distance(source, target, "kolmogorov"),
        mb.distances(source, target, ["levy", "cmd"]),
        mb.evaluate(m=5, k=1e10),
        mb.fit(source, m=2),
        mb.fit_maxent([0.5, 0.3], digits=20),
        mb.fit_maxent([[0.5, 0.3], [0.4, 0.2]]),
        mb.fit_maxent_batch([[0.5, 0.3]]),
        mb.gaussian_kl(source, target),
        mb.plan(m=5, slack=0.05),
        mb.rademacher_linear(source),
        mb.recompute_errata("W1"),
        mb.sketch(source),
        mb.sketch(source).summary(),
        mb.statement("theorem-3.2"),
        mb.statements(),
        mb.sweep(3),
        mb.verify_lemma_3_9(),
        mb.Discrete([0, 1], [0.5, 0.5]),
        theorem.evaluate(k=[1e3, 1e4], vc=6, delta=0.05),
        theorem.solve("k", slack=0.05, vc=6, delta=0.05),
        dipals.bound_terms(label_range=(-1, 2)),
    ]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("momentbounds")


def public():
    for module, prefix in (mb, ""), (adapt, "adapt."):
        yield from ((prefix + name, getattr(module, name)) for name in module.__all__)


@functools.cache
def named_in(text):
    """Names set as `code`, reached with a dot, or heading an entry of a docstring's section."""
    spans = re.findall(r"`(\w+)(?:\([^`]*\)|\[[^`]*\])?`", text)
    code = " ".join(re.findall(r"```.*?```|`[^`]+`|>>>[^\n]*", text, re.DOTALL))
    entries = " ".join(re.findall(r"^ *(\w+(?:, \w+)*) ?: ", text, re.MULTILINE))
    return {*spans, *re.findall(r"\.([A-Za-z]\w*)", code), *re.findall(r"\w+", entries)}


def shown_in_manual():
    """Tells whether the manual, or the docstring of one of these `owners`, names something."""
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    manual = set().union(*(named_in(page.read_text(encoding="utf-8")) for page in pages))

    def shown(name, *owners):
        return name in manual or any(name in named_in(inspect.getdoc(x) or "") for x in owners)

    return shown


def parameters(name, function):
    """A parameter's place matters if it can be given by position, and so does its default."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind == parameter.VAR_KEYWORD:
            for keywords in getattr(parameter.annotation, "__args__", ()):
                yield from (f"parameter {name}({keyword})" for keyword in keywords.__annotations__)
        elif parameter.name != "self" and not parameter.name.startswith("_"):
            yield f"parameter {name}({parameter.name})"
            if parameter.kind != parameter.KEYWORD_ONLY:
                yield f"position {name}({parameter.name}) {place}"
            if isinstance(parameter.default, str | int | float | tuple | None):
                yield f"default {name}({parameter.name}) {parameter.default!r}"


def members(name, kind, shown, instance=None):
    """What our own classes define, apart from what SymPy or scikit-learn lend them."""
    found = set(getattr(instance, "__dict__", ()))
    for owner in filter(is_ours, kind.__mro__):
        fields = dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ()
        found |= {*vars(owner), *(field.name for field in fields)}
    for member in (member for member in found if not member.startswith("_")):
        own = vars(kind).get(member)
        described = isinstance(own, property | FunctionType | classmethod) and own.__doc__
        if described or shown(member, kind):
            yield f"attribute {name}.{member}"
            if inspect.isfunction(method := getattr(kind, member, None)) or inspect.ismethod(
                method
            ):
                yield from parameters(f"{name}.{member}", method)


def names(shown):
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    made_by_users = page.partition("## Classes that you make")[2].partition("\n## ")[0]
    for name, thing in public():
        yield f"name {name}"
        if not inspect.isclass(thing) or re.search(rf"^\|[^|]*`{name}`", made_by_users, re.M):
            yield from parameters(name, thing)
        if inspect.isclass(thing):
            yield from members(name, thing, shown)
    for statement in mb.statements():
        yield from (f"statement {name}" for name in (statement.name, *statement.aliases))
        yield from (f"parameter {statement.name}({name})" for name in statement.parameters)


def json_fields(path, value, shown):
    """A field counts only if those around it do. Any public class may be the one that names it."""
    if isinstance(value, dict):
        for key, item in value.items():
            if shown(key, *(thing for _, thing in public() if inspect.isclass(thing))):
                yield f"json {path}.{key}"
                yield from json_fields(f"{path}.{key}", item, shown)
    elif isinstance(value, list):
        for item in value:
            yield from json_fields(f"{path}[]", item, shown)


def results(shown):
    """Some attributes exist only on an instance."""
    names = {thing: name for name, thing in public()}
    for result in example_results():
        if name := names.get(type(result)):
            yield from members(name, type(result), shown, result)


def commands(shown):
    root = typer.main.get_command(app)
    for name, command in {"momentbounds": root, **root.commands}.items():
        for place, parameter in enumerate(command.params):
            if parameter.param_type_name == "argument":
                yield f"argument {name} {place}"
            else:
                yield from (f"flag {name} {flag}" for flag in parameter.opts)
                yield from (f"flag {name} {flag}" for flag in parameter.secondary_opts)
    source, target, losses = samples()
    tables = {"source.csv": (np.c_[source, losses], "a,b,loss"), "target.csv": (target, "a,b")}
    tables["labels.csv"] = np.c_[source > 0.5, losses], "y,p,month"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, (rows, header) in tables.items():
            np.savetxt(name, rows, delimiter=",", header=header, comments="")
        for line in COMMANDS:
            words = shlex.split(line)
            if words[0] == "distances":
                words += ["--columns", "a,b"]
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                run([*words, "--json"])
            yield from json_fields(words[0], json.loads(printed.getvalue()), shown)


def interface(shown=lambda name, *owners: True):
    """By default all that exists, so a fact that has left the manual must still be true."""
    return {*names(shown), *results(shown), *commands(shown)}


if __name__ == "__main__":
    released = RECORD.read_text().splitlines() if RECORD.exists() else []
    RECORD.write_text("\n".join(sorted({*released, *interface(shown_in_manual())})) + "\n")
