"""A policy that runs in the planner."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost_client.connection import Connection
from waypost_client.errors import ClientError
from waypost_client.models import pinned
from waypost_client.tensors import Observed, from_array, to_array, to_inputs
from waypost_v1 import policy_pb2 as pb
from waypost_v1.policy_pb2_grpc import PolicyServiceStub


@dataclass(frozen=True)
class Step:
    """A policy's answer to one observation."""

    version: int
    action: Any
    """As the environment takes it: a whole number or an array."""
    state: int
    route: list[int]
    """The likeliest abstract states from here to the goal; empty unless asked for."""
    unknown: bool
    distance: float


class Policy:
    """It stays on the version that gave its first answer, because state ids belong to a version."""

    def __init__(self, ask: Callable[[pb.ActRequest], pb.ActResponse], base: pb.ActRequest) -> None:
        self._ask = ask
        self._base = base

    def reset(self) -> None:
        """Start an episode: forget the past."""
        self._base.memory = b""

    def predict(
        self,
        observation: Observed,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[Any], Any]:
        """`act`, as Stable-Baselines3 calls it."""
        if episode_start is not None:
            self._base.episode_starts.extend(np.flatnonzero(episode_start).tolist())
        return np.asarray(self.act(observation)), state

    def act(self, observation: Observed) -> Any:
        """The next action, or for a batch of observations an array of actions.

        Warns of an unknown observation, or raises if the policy is strict.
        """
        step = self.step(observation)
        if step.unknown:
            message = "an observation is far from every state; acting from the nearest"
            warnings.warn(message, stacklevel=2)
        return step.action

    def step(self, observation: Observed, *, route: bool = False) -> Step:
        """As `act`, with the detail, and with a flag in place of the warning."""
        request = pb.ActRequest(observation=to_inputs(observation), route=route)
        request.MergeFrom(self._base)
        reply = self._ask(request)
        self._base.model = pinned(self._base.model, reply.version)
        self._base.memory = reply.memory
        self._base.ClearField("episode_starts")
        if reply.goal_states:
            self._base.goal_states.CopyFrom(from_array(reply.goal_states[:]))
        action = to_array(reply.action_array) if reply.HasField("action_array") else reply.action
        return Step(
            reply.version, action, reply.state, reply.route[:], reply.unknown, reply.distance
        )


class PolicyCalls(Connection):
    @cached_property
    def _policy_stub(self) -> PolicyServiceStub:
        return PolicyServiceStub(self._planner.channel)

    def policy(
        self,
        model: str,
        goal: Observed | None = None,
        *,
        goal_states: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        kind: str | None = None,
        strict: bool = False,
    ) -> Policy:
        """A closed-loop policy.

        Give at most one of `goal` (a batch of observations, any of which will do), `goal_states`
        and `rewards` (one a state). With none, it pursues the world's own reward.
        """
        if sum(given is not None for given in (goal, goal_states, rewards)) > 1:
            raise ClientError("BAD_REQUEST", "give only one of goal, goal_states and rewards")
        base = pb.ActRequest(
            model=model,
            goal=None if goal is None else to_inputs(goal),
            goal_states=None if goal_states is None else from_array(goal_states),
            rewards=None if rewards is None else from_array(rewards),
            kind=kind,
            strict=strict,
        )
        return Policy(lambda request: self._planner.call(self._policy_stub.Act, request), base)
