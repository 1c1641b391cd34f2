"""Every public function checks the names of its options, and documents each of them."""

import doctest
import inspect
import pickle
import re
from typing import Any

import pytest

import momentbounds as mb
from momentbounds.core.validate import checked_options, option_names

PUBLIC = [name for name in mb.__all__ if inspect.isfunction(getattr(mb, name))]
# The options of `substitute` are the symbols of its formula, so it has a test of its own.
FUNCTIONS = [name for name in PUBLIC if name != "substitute"]
CLASSES = ["Constant", "Discrete", "DivergenceGenerator", "Domain", "MomentSketch", "Parameter"]
CLASSES += ["Quantity", "Requirement", "Statement", "UnitMap"]
X = [0, 1, 1, 2, 4]


@pytest.mark.parametrize("name", FUNCTIONS + CLASSES)
def test_an_unknown_option_is_an_input_error_and_a_type_error(name):
    with pytest.raises(mb.InputError, match=f"^{name} has no option `zzz=`; it takes") as caught:
        getattr(mb, name)(zzz=1)
    assert isinstance(caught.value, TypeError)
    assert "self" not in str(caught.value)


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda: mb.evaluate(m=5, k=1e9, epsilom=0.1), "epsilon"),
        (lambda: mb.evaluate(m=5, K=1e9), "k"),
        (lambda: mb.check(X, X, suport=(0, 4)), "support"),
        (lambda: mb.fit(X, encodng="cp1252"), "encoding"),
        (lambda: mb.distance(X, X, "mmd", kernal="linear"), "kernel"),
        (lambda: mb.distances(X, X, metric=["tv"]), "metrics"),
        (lambda: mb.distances(X, X, colums="a"), "columns"),
        (lambda: mb.cmd(X, X, weight=[1]), "weights"),
        (lambda: mb.Discrete(X, weight=X), "weights"),
        (lambda: mb.UnitMap.from_quantiles(X, supports=(0, 4)), "support"),
        (lambda: mb.sketch(X).update(X, droped=1), "dropped"),
        (lambda: mb.fit_maxent([0.4]).rvs(3, randomstate=1), "random_state"),
        (lambda: mb.statement("theorem-2.7").evaluate(delt=0.1), "delta"),
        (lambda: mb.statement("theorem-2.7").evaluate(delt=[0.1, 0.2]), "delta"),
        (lambda: mb.statement("theorem-2.7").expression(delt=0.1), "delta"),
        (lambda: mb.statement("theorem-2.7").solve("k", slak=0.1), "slack"),
    ],
)
def test_the_nearest_option_is_suggested(call, meant):
    with pytest.raises(mb.OptionError, match=f"did you mean `{meant}=`"):
        call()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_checked_function_keeps_its_name_and_signature_and_pickles(name):
    function = getattr(mb, name)
    assert function.__name__ == name
    assert inspect.signature(function) == inspect.signature(inspect.unwrap(function))
    assert pickle.loads(pickle.dumps(function)) is function


def test_a_checked_class_keeps_its_signature_and_pickles():
    assert list(inspect.signature(mb.UnitMap).parameters) == ["knots", "levels"]
    for each in mb.UnitMap.linear((0, 1)), mb.Parameter("n", "rows", latex="N"):
        assert pickle.loads(pickle.dumps(each)) == each


def test_substitute_refuses_a_name_that_its_formula_lacks():
    with pytest.raises(mb.OptionError, match="has no option `zzz=`"):
        mb.substitute(mb.statement("theorem-3.1").constants["C"], zzz=1)
    assert described(mb.substitute) == set(inspect.signature(mb.substitute).parameters)


def test_keywords_without_declared_names_cannot_be_checked():
    def anything(**options: Any): ...

    with pytest.raises(TypeError, match="Unpack"):
        checked_options(anything)


def described(function):
    """The names under "Args:". An entry for **options also covers the function that it names."""
    section = re.search(r"^Args:\n((?: .*\n)+)", inspect.getdoc(function) + "\n", re.MULTILINE)
    entries = re.findall(
        r"^ {4}([*\w][\w*, ]*): (\S.*)", section[1] if section else "", re.MULTILINE
    )
    names = set()
    for heads, text in entries:
        if heads.startswith("**"):
            for other in set(re.findall(r"`(\w+)`", text)) & set(FUNCTIONS):
                shared = set(option_names(function)) - set(inspect.signature(function).parameters)
                names |= described(getattr(mb, other)) & shared
        else:
            names |= set(heads.lstrip("*").split(", "))
    return names


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_docstring_describes_every_parameter_and_no_other(name):
    function = getattr(mb, name)
    parameters = inspect.signature(function).parameters.values()
    starred = [each.name for each in parameters if each.kind == each.VAR_POSITIONAL]
    assert described(function) == {*option_names(function), *starred}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_has_an_example_after_the_parameters(name):
    """pytest runs the examples themselves, with --doctest-modules."""
    text = inspect.getdoc(getattr(mb, name)).rpartition("\nArgs:\n")[2]
    examples = doctest.DocTestParser().get_examples(text)
    assert any(f"{name}(" in each.source for each in examples)
    assert any(each.want for each in examples)
    assert not any(each.options.get(doctest.SKIP) for each in examples)


def test_a_parameter_that_is_only_mentioned_does_not_count_as_described():
    def function(a, b):
        """Adds `a` to `b`.

        Args:
            a: Goes with
                b: the other one.
        """

    assert described(function) == {"a"}
