"""`waypost models`."""

from pathlib import Path
from typing import Any

import click

from waypost.atomic import write_atomically
from waypost.cli.arguments import OUTPUT_FILE, connect, json_option
from waypost.cli.output import note, print_json, print_table, show_time
from waypost.files import WorldFile


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def models(context: click.Context, as_json: bool) -> None:
    """List served models; or manage their versions and aliases."""
    if context.invoked_subcommand:
        return
    with connect() as client:
        found = client.models()
    if as_json:
        print_json(found)
    else:
        rows = [
            (
                m.name,
                m.version_count,
                _size(m.size_bytes),
                [f"{a}={v}" for a, v in m.aliases.items()],
            )
            for m in found
        ]
        print_table(["model", "versions", "size", "aliases"], rows)


@models.command()
@click.argument("name")
@json_option
def versions(name: str, as_json: bool) -> None:
    """List the versions of NAME, newest first."""
    with connect() as client:
        found = client.versions(name)
    if as_json:
        print_json(found)
    else:
        rows = [
            (
                v.version,
                show_time(v.created),
                v.world,
                v.method,
                _size(v.size_bytes),
                v.passed,
                v.aliases,
            )
            for v in found
        ]
        print_table(["version", "created", "world", "method", "size", "passed", "aliases"], rows)


@models.command()
@click.argument("model")
@click.argument("alias")
@json_option
def alias(model: str, alias: str, as_json: bool) -> None:
    """Point ALIAS at the version that MODEL names, such as office@3."""
    with connect() as client:
        version = client.set_alias(model, alias)
    _done(f"{alias} points at version {version}", as_json, alias=alias, version=version)


@models.command()
@click.argument("name")
@click.argument("alias")
@json_option
def unalias(name: str, alias: str, as_json: bool) -> None:
    """Remove an ALIAS of NAME. Its versions stay."""
    with connect() as client:
        client.delete_alias(name, alias)
    _done(f"Removed {name}@{alias}", as_json, removed=f"{name}@{alias}")


@models.command()
@click.argument("name")
@click.argument("alias", default="latest")
@json_option
def rollback(name: str, alias: str, as_json: bool) -> None:
    """Move an ALIAS of NAME (by default, latest) back to where it pointed before."""
    with connect() as client:
        version = client.roll_back(name, alias)
    _done(f"{alias} points at version {version}", as_json, alias=alias, version=version)


@models.command()
@click.argument("model")
@json_option
def delete(model: str, as_json: bool) -> None:
    """Delete name@3, or every version of a name. Refused while an alias points there."""
    with connect() as client:
        client.delete_model(model)
    _done(f"Deleted {model}", as_json, deleted=model)


@models.command()
@click.argument("model")
@click.argument("file", type=OUTPUT_FILE)
@json_option
def export(model: str, file: Path, as_json: bool) -> None:
    """Write a served MODEL to a FILE."""
    with connect() as client:
        write_atomically(file, client.export_model(model))
    _done(f"Wrote {file}", as_json, file=str(file))


@models.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("name")
@json_option
def import_(file: Path, name: str, as_json: bool) -> None:
    """Serve a model FILE as a new version of NAME."""
    from waypost.model.storage import MAX_MODEL_BYTES

    with connect() as client:
        added = client.import_model(name, WorldFile(file).read(MAX_MODEL_BYTES))
    if not added.passed:
        note("The model fails its report, so it did not become latest.")
    _done(f"Stored {name}@{added.version}", as_json, name=name, **vars(added))


def _done(text: str, as_json: bool, **fields: Any) -> None:
    print_json(fields) if as_json else click.echo(text)


def _size(size: int) -> str:
    return f"{size / 1e6:,.2f} MB"
