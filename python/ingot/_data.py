"""Values of a program's data types."""

from typing import Any, final


@final
class Data:
    """A constructor's name and its fields: `Data("Node", left, right)`.

    The same form is a pattern: `case Data("Node", (left, right))`.
    """

    __slots__ = ("constructor", "fields")
    __match_args__ = ("constructor", "fields")

    def __init__(self, constructor: str, *fields: Any) -> None:
        self.constructor = constructor
        self.fields = fields

    def __repr__(self) -> str:
        return f"Data({', '.join(map(repr, (self.constructor, *self.fields)))})"
