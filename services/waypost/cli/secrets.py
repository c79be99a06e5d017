"""`waypost secrets`."""

from pathlib import Path
from secrets import token_hex

import click

from waypost.errors import InvalidInput, Refused

# The services' names on one machine, under Compose, and in the Kubernetes namespace `waypost`.
_HOSTS = ["localhost", "127.0.0.1", "::1"] + [
    service + domain
    for service in ("training", "inference", "planner")
    for domain in ("", ".waypost", ".waypost.svc", ".waypost.svc.cluster.local")
]


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--host", "hosts", multiple=True, help="Another name or address for the certificate.")
def secrets(folder: Path, hosts: tuple[str, ...]) -> None:
    """Make development certificates and tokens in a new FOLDER."""
    import trustme

    authority = trustme.CA(organization_name="Waypost development")
    try:
        certificate = authority.issue_cert(*_HOSTS, *hosts)
    except ValueError as error:
        raise InvalidInput("BAD_REQUEST", f"--host is not a host name: {error}") from None
    query, admin, redis, grafana = (token_hex(24) for _ in range(4))
    variables = {
        "WAYPOST_QUERY_TOKENS": query,
        "WAYPOST_ADMIN_TOKENS": admin,
        "REDIS_PASSWORD": redis,
        "GRAFANA_PASSWORD": grafana,
    }
    files = {
        "ca.pem": authority.cert_pem.bytes(),
        "cert.pem": certificate.cert_chain_pems[0].bytes(),
        "key.pem": certificate.private_key_pem.bytes(),
        "query-token": query.encode(),
        "admin-token": admin.encode(),
        "env": "".join(f"{name}={value}\n" for name, value in variables.items()).encode(),
    }
    try:
        # The folder keeps other users out. Its files stay readable for a container that mounts one.
        folder.mkdir(0o700, parents=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o644)
    except FileExistsError:
        raise Refused("ALREADY_EXISTS", f"{folder} exists; secrets are never replaced") from None
    except OSError as error:
        raise InvalidInput("CANNOT_WRITE", f"cannot write {folder}: {error.strerror}") from None
    click.echo(f"Wrote {', '.join(files)} in {folder}")
