"""The one mapping from errors to gRPC status codes and reasons."""

from functools import lru_cache

import grpc
import structlog
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from waypost import errors
from waypost.server.access import Forbidden, Unauthenticated

log = structlog.get_logger()

_CODES = {
    errors.InvalidInput: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.Refused: grpc.StatusCode.FAILED_PRECONDITION,
    errors.LimitExceeded: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Damaged: grpc.StatusCode.DATA_LOSS,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    Forbidden: grpc.StatusCode.PERMISSION_DENIED,
}
_MESSAGE_BYTES = 1000  # A status travels in headers, which clients cap at 8 kB.


def describe(error: BaseException) -> tuple[str, str]:
    """The reason and message that a caller may see. A bug's details go to the log alone."""
    if isinstance(error, errors.WaypostError):
        cut = error.message.encode(errors="replace")[:_MESSAGE_BYTES]
        return error.reason, cut.decode(errors="ignore")
    log.error("unexpected error", exc_info=error)
    return "INTERNAL", "an internal error; the server's log has the details"


def to_status(error: Exception) -> grpc.Status:
    codes = (code for kind, code in _CODES.items() if isinstance(error, kind))
    return _status(next(codes, grpc.StatusCode.INTERNAL), *describe(error))


@lru_cache(maxsize=64)  # An overloaded service gives the same refusal thousands of times a second.
def _status(code: grpc.StatusCode, reason: str, message: str) -> grpc.Status:
    status = status_pb2.Status(code=code.value[0], message=message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=reason, domain="waypost"))
    return rpc_status.to_status(status)
