"""Who may call what. With no tokens set, which only loopback allows, anyone may call anything."""

import hashlib
from enum import IntEnum

from waypost.errors import WaypostError
from waypost.server.settings import Settings


class Unauthenticated(WaypostError):
    """The call has no valid token."""


class Forbidden(WaypostError):
    """The token is valid, but not for this call."""


class Role(IntEnum):
    ANYONE = 0
    QUERY = 1
    ADMIN = 2


# The Open Inference Protocol's probes, which are as open as gRPC's own health check.
_PROBES = {"ServerLive", "ServerReady"}
# Services and methods that a query token may call. All else needs an admin token.
_QUERIES = {
    "InferenceService",
    "GRPCInferenceService",
    "PlannerService",
    "PolicyService",
    "ListModels",
    "ListRules",
    "ListVersions",
    "ExportModel",
}


def role_needed(service: str, method: str) -> Role:
    if method in _PROBES:
        return Role.ANYONE
    return Role.QUERY if {service, method} & _QUERIES else Role.ADMIN


def _digest(header: str) -> bytes:
    """Tokens are looked up by digest, so that a lookup's duration says nothing about them."""
    return hashlib.sha256(header.encode()).digest()


class Access:
    def __init__(self, settings: Settings) -> None:
        tokens = {Role.QUERY: settings.query_tokens, Role.ADMIN: settings.admin_tokens}
        self._roles = {
            _digest(f"Bearer {token.get_secret_value()}"): role
            for role in tokens
            for token in tokens[role]
        }
        self.open = not self._roles

    def check(self, authorization: str, needed: Role) -> None:
        """Raise unless the `authorization` header's value allows a call that needs that role."""
        if self.open:
            return
        role = self._roles.get(_digest(authorization))
        if role is None:
            raise Unauthenticated("BAD_TOKEN", "this call needs a valid token (WAYPOST_TOKEN)")
        if role < needed:
            raise Forbidden("ADMIN_ONLY", "this call needs an admin token, not a query token")
