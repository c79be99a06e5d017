"""Calls to the inference service."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from waypost_client import tensors
from waypost_client.connection import Connection
from waypost_client.errors import ClientError
from waypost_client.models import pinned
from waypost_client.tensors import Observed
from waypost_v1 import inference_pb2 as pb
from waypost_v1.inference_pb2_grpc import InferenceServiceStub


@dataclass(frozen=True)
class Located:
    """Where a batch falls among a model's states; one entry an input."""

    version: int
    states: NDArray[np.int64]
    scores: NDArray[np.float32]
    confidence: NDArray[np.float32]
    distance: NDArray[np.float32]
    unknown: NDArray[np.bool_]


@dataclass(frozen=True)
class DecisionPoint:
    state: int
    position: tuple[float, float] | None
    score: float
    traffic: float
    radius: float
    exits: tuple[tuple[float, float] | int, ...]
    """The middle of each way out: a position, or a state where states have no position."""


@dataclass(frozen=True)
class ScoreMap:
    """One entry a state. `positions` is None where states have none."""

    version: int
    scores: NDArray[np.float32]
    traffic: NDArray[np.float32]
    positions: NDArray[Any] | None


def _joined(replies: list[Any], field: str, dtype: DTypeLike) -> NDArray[Any]:
    return np.concatenate([np.array(getattr(reply, field)[:], dtype) for reply in replies])


def _in_slices(model: str, batch: Observed, ask: Callable[[str, Any], Any]) -> list[Any]:
    """The replies to a batch of any size, all from the version that gave the first."""
    replies = []
    for inputs in tensors.slices(batch):
        replies.append(ask(model, inputs))
        model = pinned(model, replies[0].version)
    return replies


class InferenceCalls(Connection):
    @cached_property
    def _inference_stub(self) -> InferenceServiceStub:
        return InferenceServiceStub(self._inference.channel)

    def scores(self, model: str, inputs: Observed) -> NDArray[np.float32]:
        """The decision score, in bits a visit, of each position or observation in a batch."""

        def ask(model: str, inputs: Any) -> Any:
            request = pb.ScoreRequest(model=model, inputs=inputs)
            return self._inference.call(self._inference_stub.Score, request)

        return _joined(_in_slices(model, inputs, ask), "scores", np.float32)

    @contextmanager
    def score_stream(self, model: str) -> Iterator[Callable[[Observed], NDArray[np.float32]]]:
        """Gives a function like `scores`, on one stream. It is quicker for many small batches."""
        with closing(self._inference.bidi_stream(self._inference_stub.StreamScores)) as stream:

            def ask(model: str, inputs: Any) -> Any:
                return stream.ask(pb.StreamScoresRequest(model=model, inputs=inputs))

            yield lambda inputs: _joined(_in_slices(model, inputs, ask), "scores", np.float32)

    def locate(self, model: str, inputs: Observed, actions: Any = None) -> Located:
        """The state of each position or observation in a batch, and how sure that is.

        With the `actions` between them, the observations are one episode, which is sent whole.
        """
        taken = None if actions is None else tensors.from_array(actions)

        def ask(model: str, inputs: Any) -> Any:
            request = pb.LocateRequest(model=model, inputs=inputs, actions=taken)
            return self._inference.call(self._inference_stub.Locate, request)

        whole = taken is not None
        replies = (
            [ask(model, tensors.to_inputs(inputs))] if whole else _in_slices(model, inputs, ask)
        )
        return Located(
            version=replies[0].version,
            states=_joined(replies, "states", np.int64),
            scores=_joined(replies, "scores", np.float32),
            confidence=_joined(replies, "confidence", np.float32),
            distance=_joined(replies, "distance", np.float32),
            unknown=_joined(replies, "unknown", bool),
        )

    def abstract_states(self, model: str, inputs: Observed) -> NDArray[np.int64]:
        """The state of each position or observation in a batch."""
        return self.locate(model, inputs).states

    def decision_points(self, model: str, limit: int | None = None) -> list[DecisionPoint]:
        """The places where the most is decided, strongest first."""
        if limit is not None and limit < 0:
            raise ClientError("BAD_REQUEST", f"limit must not be negative, but is {limit}")
        request = pb.ListDecisionPointsRequest(model=model, page_size=min(limit or 0, 2**31))
        pages = self._inference.pages(self._inference_stub.ListDecisionPoints, request)
        return [
            DecisionPoint(
                point.state,
                (point.position.x, point.position.y) if point.HasField("position") else None,
                point.score,
                point.traffic,
                point.radius,
                tuple(
                    way.state if way.HasField("state") else (way.position.x, way.position.y)
                    for way in point.exits
                ),
            )
            for point in islice((point for page in pages for point in page.points), limit)
        ]

    def score_map(self, model: str) -> ScoreMap:
        """Every state's score, traffic and position."""
        request = pb.StreamScoreMapRequest(model=model)
        replies = self._inference.download(self._inference_stub.StreamScoreMap, request)
        positions = [tensors.to_array(r.positions) for r in replies if r.HasField("positions")]
        return ScoreMap(
            version=replies[0].version,
            scores=_joined(replies, "scores", np.float32),
            traffic=_joined(replies, "traffic", np.float32),
            positions=np.concatenate(positions) if positions else None,
        )

    def report(self, model: str) -> dict[str, Any]:
        """The model's report, and the `version` that it is of."""
        request = pb.GetReportRequest(model=model)
        reply = self._inference.call(self._inference_stub.GetReport, request)
        return {"version": reply.version, **json.loads(reply.report_json)}
