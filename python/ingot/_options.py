"""Gives functions their keywords from the table of options in include/ingot/option_table.hpp."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import NamedTuple, ParamSpec, TypeVar

from ingot import _native

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Option(NamedTuple):
    """A row of the table. `kind` is the name of an `OptionKind`, and `annotation` the text of a type."""

    name: str
    kind: str
    annotation: str
    default: object
    help: str
    needs_whole_model: bool


OPTIONS = {row[0]: Option(*row) for row in _native.option_table()}


def takes_options(
    but: Collection[str] = (),
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Decorates a function whose last parameter is `**options`. `but` has the kinds and names to leave out.

    The function's signature and docstring then list the options, and it refuses any other keyword.
    """
    offered = [option for option in OPTIONS.values() if option.kind not in but and option.name not in but]

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        declared = inspect.signature(function)
        parameters = dict(list(declared.parameters.items())[:-1])
        for name, _, annotation, default, *_ in offered:
            keyword = inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
            )
            parameters.setdefault(name, keyword)

        @functools.wraps(function)
        def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            for name in keywords:
                if name not in parameters:
                    raise TypeError(_refusal(function.__qualname__, name, parameters))
            return function(*arguments, **keywords)

        vars(checked)["__signature__"] = declared.replace(parameters=list(parameters.values()))
        lines = (f"    {option.name}: {option.help}" for option in offered)
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *lines])
        return checked

    return decorate


def _refusal(function: str, keyword: str, known: Collection[str]) -> str:
    import difflib  # only here, since every process that imports Ingot would wait for it

    message = f"{function}() got an unexpected keyword argument {keyword!r}"
    if keyword in OPTIONS:
        return f"{message}. That option of ingot.compile does not apply here."
    closest = difflib.get_close_matches(keyword, known, n=1)
    return f"{message}. Did you mean {closest[0]!r}?" if closest else message
