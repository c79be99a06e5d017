"""How models are named: `name`, `name@3` or `name@alias`."""

import re
from typing import NamedTuple

from waypost.errors import InvalidInput

LATEST = "latest"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_RULE = "up to 64 letters, digits, '_', '-' and '.', starting with a letter"


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InvalidInput("BAD_NAME", f"{name[:80]!r} is not a model name: use {_RULE} or digit")
    return name


def check_alias(alias: str) -> str:
    if not _NAME.fullmatch(alias) or alias[0].isdigit():
        raise InvalidInput("BAD_NAME", f"{alias[:80]!r} is not an alias: use {_RULE}")
    return alias


class Reference(NamedTuple):
    name: str
    selector: int | str | None
    """A version, an alias, or None if the text had neither."""

    @classmethod
    def parse(cls, text: str) -> "Reference":
        name, at, selector = text.partition("@")
        if re.fullmatch(r"[0-9]{1,10}", selector):
            return cls(check_name(name), int(selector))
        return cls(check_name(name), check_alias(selector) if at else None)
