"""Options that a function does not have, and options that it has but cannot use in this call."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar, cast, get_args, is_typeddict

from momentbounds.core.errors import OptionError

_Callable = TypeVar("_Callable", bound=Callable[..., Any])


def checked_options(function: _Callable) -> _Callable:
    """Make a function, method or class answer an unknown keyword with the nearest known one.

    The known keywords are those of `option_names`. The check adds one frame to the stack, which
    the `stacklevel` of a warning has to count.
    """
    if isinstance(function, type):
        kind: Any = function
        kind.__init__ = _checked(kind.__init__, kind.__name__)
        return cast(_Callable, kind)
    return cast(_Callable, _checked(function, function.__qualname__.removesuffix(".__new__")))


def _checked(function: Callable[..., Any], owner: str) -> Callable[..., Any]:
    known = option_names(function)

    @functools.wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        # PyTorch's compiler traces this on the way to `cmd`, so a correct call must stay simple.
        refuse_unknown(owner, options, known)
        return function(*arguments, **options)

    checked.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return checked


def option_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """The keywords that `function` takes, with the keys of a `**options: Unpack[TypedDict]`."""
    names: list[str] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            keywords = next(filter(is_typeddict, get_args(parameter.annotation)), None)
            if keywords is None:
                raise TypeError(f"annotate **{name} of {function} with Unpack[a TypedDict]")
            names += keywords.__annotations__
        elif parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            names.append(name)
    return tuple(names)


def refuse_unknown(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raise an `OptionError` for the first of the `given` keywords that is not `known`."""
    for name in given:
        if name not in known:
            choices = {each.lower(): each for each in known if each not in ("self", "cls")}
            if nearest := difflib.get_close_matches(name.lower(), choices, n=1):
                hint = f"did you mean `{choices[nearest[0]]}=`?"
            else:
                hint = f"it takes {', '.join(choices.values()) or 'none'}"
            raise OptionError(f"{owner} has no option `{name}=`; {hint}")


def no_effect(function: Callable[..., Any], reason: str, /, **options: object) -> tuple[str, ...]:
    """A remark on each of these ignored options, unless it has its default in `function`.

    >>> def draw(seed=0, size=1): ...
    >>> no_effect(draw, "nothing is random", seed=7, size=1)
    ('`seed=` has no effect: nothing is random.',)
    """
    parameters = inspect.signature(function).parameters
    return tuple(
        f"`{name}=` has no effect: {reason}."
        for name, value in options.items()
        # An array cannot be compared with None by `!=`.
        if value is not (default := parameters[name].default)
        and (default is None or value != default)
    )
