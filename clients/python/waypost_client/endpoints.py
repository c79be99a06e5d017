"""Where the services are. The servers share these defaults."""

import ipaddress
import os

DEFAULT_PORTS = {"training": 50051, "inference": 50052, "planner": 50053}
MAX_MESSAGE_BYTES = 16 << 20

VARIABLES = (
    "WAYPOST_TOKEN",
    "WAYPOST_TLS_CA",
    *(f"WAYPOST_{service.upper()}_ADDRESS" for service in DEFAULT_PORTS),
)
"""The environment variables that only clients read."""


def address(host: str, port: int | str) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def reachable(host: str) -> str:
    """The address at which this machine reaches a server of its own that listens on `host`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def default_address(service: str, host: str | None) -> str:
    """`WAYPOST_<SERVICE>_ADDRESS`, or else where a server with this environment listens."""
    prefix = f"WAYPOST_{service.upper()}"
    if host is None and (given := os.environ.get(f"{prefix}_ADDRESS")):
        return given
    host = host or os.environ.get("WAYPOST_HOST") or "127.0.0.1"
    return address(reachable(host), os.environ.get(f"{prefix}_PORT") or DEFAULT_PORTS[service])
