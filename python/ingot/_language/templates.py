"""Renders chat templates, in the dialect of Jinja that transformers defines.

A template comes with the model, and so is untrusted. It runs in jinja2's immutable sandbox, with no loader.
The sandbox does not bound work, so each loop, macro and block starts by checking a deadline.
"""

import json
import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import nodes, pass_context
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ingot._native import Error

# The processor time that one rendering may take.
_MOST_SECONDS = 2.0
# The length of a string or list, or the bits of an integer, that `*` or `**` may make.
_LONGEST_REPEAT, _MOST_BITS = 1 << 24, 1 << 12
# This is not an identifier, so a template can neither read it nor set it.
_DEADLINE = "the deadline"


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training. Here it only renders its body."""

    tags = {"generation"}  # noqa: RUF012 (the base class declares it)

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


def _raise_exception(message: str) -> NoReturn:
    raise Error(f"the chat template refuses the messages: {message}")


def _strftime_now(pattern: str) -> str:
    return datetime.now().strftime(pattern)


def _tojson(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes HTML and sorts the keys, which is not what models were trained on."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


@pass_context
def _check_deadline(context: Context, _: None) -> None:
    if time.thread_time() > context[_DEADLINE]:
        raise Error(f"the chat template has run for more than {_MOST_SECONDS:g} seconds")


def _is_too_large(operator: str, left: Any, right: Any) -> bool:
    """Returns whether `left * right` or `left ** right` would be too large, without computing it."""
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
        return bits > _MOST_BITS
    count, items = (left, right) if isinstance(left, int) else (right, left)
    is_repeat = isinstance(count, int) and isinstance(items, str | list | tuple)
    return is_repeat and count * len(items) > _LONGEST_REPEAT


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if _is_too_large(operator, left, right):
            raise OverflowError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)


class ChatTemplate:
    def __init__(self, source: str) -> None:
        environment = _Sandbox(
            trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, "jinja2.ext.loopcontrols"]
        )
        environment.filters.update(tojson=_tojson, check_deadline=_check_deadline)
        environment.globals.update(raise_exception=_raise_exception, strftime_now=_strftime_now)
        del environment.globals["lipsum"]  # It loops for as long as it is asked to.
        try:
            tree = environment.parse(source)
            check = nodes.ExprStmt(environment.parse("{{ none | check_deadline }}").find(nodes.Filter))
            repeated: list[Any] = list(tree.find_all((nodes.For, nodes.Macro, nodes.CallBlock, nodes.Block)))
            for statement in repeated:
                statement.body.insert(0, check)
                # A loop's filter also runs for the items that never reach its body.
                if isinstance(statement, nodes.For) and statement.test:
                    statement.test = nodes.Or(check.node, statement.test)
            self._template = environment.from_string(tree)
        except Exception as error:
            raise Error(f"the chat template is not valid Jinja: {error}") from error

    def __call__(self, variables: Mapping[str, object]) -> str:
        defaults = {"add_generation_prompt": True, "tools": None, "documents": None}
        try:
            return self._template.render(
                {**defaults, **variables, _DEADLINE: time.thread_time() + _MOST_SECONDS}
            )
        except Error:
            raise
        except Exception as error:  # A template is a program, which may fail in any way.
            raise Error(f"the chat template failed: {type(error).__name__}: {error}") from error
