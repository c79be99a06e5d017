"""Tables for people and JSON for programs, on standard output; notes on standard error."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import click


def print_json(value: Any) -> None:
    """Print dataclasses and arrays too. A number that is not finite becomes null."""
    click.echo(json.dumps(_plain(value)))


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return _plain(vars(value)) if hasattr(value, "__dataclass_fields__") else value


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [list(header), *([show(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*filter(None, lines), strict=True)]
    for number, line in enumerate(lines):
        if text := "  ".join(map(str.ljust, line, widths)).rstrip():
            click.secho(text, bold=number == 0)


def print_fields(fields: Mapping[str, Any]) -> None:
    """One name and value a line. Nested mappings are spelled out with dots."""
    print_table([], _flattened(fields, ""))


def _flattened(fields: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def show(value: Any) -> str:
    """A value as a person would write it. Control characters never reach the terminal."""
    match value:
        case None | []:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return "-" if math.isnan(value) else f"{value:.{10 if value.is_integer() else 5}g}"
        case tuple():
            return f"({', '.join(map(show, value))})"
        case list():
            return ", ".join(map(show, value))
    return "".join(c if c.isprintable() else "?" for c in str(value))


def show_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).isoformat(" ", "seconds")


def note(text: str) -> None:
    click.echo(show(text), err=True)
