"""The client's one error."""

import grpc
from google.rpc import error_details_pb2
from grpc_status import rpc_status


class ClientError(Exception):
    """A failure with a message for people and a stable `reason`, such as NO_PATH, for programs.

    `code` is the gRPC status code, or None if no call failed, as when a job did.
    """

    def __init__(self, reason: str, message: str, code: grpc.StatusCode | None = None) -> None:
        super().__init__(reason, message, code)
        self.reason = reason
        self.message = message
        self.code = code

    def __str__(self) -> str:
        return self.message

    @property
    def transient(self) -> bool:
        """Whether the same call may well work in a moment."""
        return self.code is grpc.StatusCode.UNAVAILABLE or self.reason == "OVERLOADED"

    @classmethod
    def from_rpc(cls, error: grpc.RpcError, where: str) -> "ClientError":
        """`where` names the service, for failures that are gRPC's own rather than Waypost's."""
        code, info = error.code(), error_details_pb2.ErrorInfo()
        status = rpc_status.from_call(error)
        if status and any(detail.Unpack(info) for detail in status.details):
            return cls(info.reason, status.message, code)
        if code is grpc.StatusCode.DEADLINE_EXCEEDED:
            return cls(code.name, f"{where} did not answer in time", code)
        if code is grpc.StatusCode.CANCELLED:  # gRPC's word for a stopping or swamped server.
            code = grpc.StatusCode.UNAVAILABLE
        if code is grpc.StatusCode.UNAVAILABLE:
            cause = error.details().rpartition("last error: ")[2]
            return cls(code.name, f"cannot reach {where}; is `waypost up` running? ({cause})", code)
        return cls(code.name, f"{where}: {error.details()}", code)
