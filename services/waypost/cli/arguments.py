"""Arguments that several commands take, and what they lead to."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from waypost.errors import WaypostError
from waypost.files import as_output

if TYPE_CHECKING:
    from waypost.model import Model
    from waypost_client import Client

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON for programs.")
rules_option = click.option(
    "--rules",
    type=click.Path(path_type=Path),
    help="Also obey the site rules in this GeoJSON file, without storing them.",
)


class _OutputFile(click.Path):
    """For the rest of the command, reading this file is refused, so no output destroys an input."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        ctx.with_resource(as_output(path))
        return path


class _Position(click.ParamType[tuple[float, ...]]):
    name = "X,Y"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, value.strip("()[] ").replace(",", " ").split()))
        except ValueError:
            numbers = ()
        if len(numbers) < 2:
            self.fail(f"{value!r} is not a position such as 3,4.5", param, ctx)
        return numbers


class _Place(click.ParamType[tuple[float, ...] | str]):
    name = "PLACE"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[float, ...] | str:
        """Text with a letter in it, or no comma, that is not a position names a station."""
        try:
            return POSITION.convert(value, param, ctx)
        except click.BadParameter:
            if value.startswith("-") or ("," in value and not any(map(str.isalpha, value))):
                raise
            return str(value)


class _Setting(click.ParamType[tuple[str, Any]]):
    name = "KEY=VALUE"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, Any]:
        key, equals, text = value.partition("=")
        if not equals:
            self.fail(f"{value!r} is not KEY=VALUE", param, ctx)
        try:
            return key.strip(), json.loads(text)
        except ValueError:
            return key.strip(), text


OUTPUT_FILE = _OutputFile(dir_okay=False, path_type=Path)
POSITION = _Position()
PLACE = _Place()
SETTING = _Setting()


def is_file(model: str) -> bool:
    """Whether a MODEL argument means a file rather than a served model."""
    return os.sep in model or model.endswith(".waypost") or os.path.isfile(model)  # noqa: PTH113


@contextmanager
def connect(**options: Any) -> Iterator["Client"]:
    """A client of the services that the environment names, whose errors end the command."""
    from waypost_client import Client, ClientError

    try:
        with Client(**{"retry_seconds": 2, **options}) as client:
            yield client
    except ClientError as error:
        raise WaypostError(error.reason, error.message) from error
    except UnicodeEncodeError as error:
        raise WaypostError("BAD_NAME", f"{error.object[:80]!a} is not UTF-8 text") from None


def fetch(model: str, rules: Path | None = None) -> "Model":
    """A MODEL in this process: opened if it is a file, downloaded with its rules if it is served.

    The file `rules` adds to those.
    """
    from waypost.model import from_bytes, load

    served: list[Any] = []
    if is_file(model):
        local = load(model)
    else:
        with connect() as client:
            local = from_bytes(client.export_model(model))
            served = client.rules(model.partition("@")[0])[:] if local.estimator.floor else []
    if served or rules:
        from waypost.navigation.rules import Rule
        from waypost.navigation.rules_geojson import read_rules

        added = read_rules(rules) if rules else ()
        if navigator := local.navigator:
            for rule in added:
                navigator.check_rule(rule)
        by_name = {rule.name: Rule(**vars(rule)) for rule in [*served, *added]}
        local = local.with_rules(by_name.values())
    return local
