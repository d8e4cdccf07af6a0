"""Renders chat templates, in the dialect of Jinja that transformers defines.

A template comes with the model, and so is untrusted. It runs in jinja2's immutable sandbox, with no loader.
"""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import NoReturn

from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ingot._native import Error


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


class ChatTemplate:
    def __init__(self, source: str) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, "jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _tojson
        environment.globals.update(raise_exception=_raise_exception, strftime_now=_strftime_now)
        try:
            self._template = environment.from_string(source)
        except Exception as error:
            raise Error(f"the chat template is not valid Jinja: {error}") from error

    def __call__(self, variables: Mapping[str, object]) -> str:
        try:
            return self._template.render(
                {"add_generation_prompt": True, "tools": None, "documents": None, **variables}
            )
        except Error:
            raise
        except Exception as error:  # A template is a program, which may fail in any way.
            raise Error(f"the chat template failed: {type(error).__name__}: {error}") from error
