"""States learned from observations: each is the set of points z nearest to its centres."""

from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.encoder import Encoder
from waypost.abstraction.estimators import Estimator, Located, Observed
from waypost.arrays import Float32s, Int64s
from waypost.deadline import check_deadline
from waypost.errors import InvalidInput
from waypost.experience.observations import Observations, ObservationSpec, take
from waypost.nearest import Centres


class ObservedStates(Estimator):
    spec: ObservationSpec
    centres: Float32s
    centre_states: Int64s
    radius: float
    """A point farther than this from every centre is unknown."""
    memory_size = 0
    """The length of z, if z depends on the z and the action before it. Otherwise 0."""

    @property
    def blurred(self) -> bool:
        """Whether states are regions of a continuous space, and not situations that are alike."""
        return False

    @abstractmethod
    def encode(self, observations: Observations) -> Float32s:
        """One row of z for each checked observation."""

    def track(self, observations: Observations, past: Float32s, actions: Int64s) -> Float32s:
        """As `encode`, given each row's last z and action, which is -1 at an episode's start."""
        return self.encode(observations)

    def encode_episodes(self, observations: Observations, actions: Int64s) -> Float32s:
        """z for consecutive frames, given the action that led to each, or -1."""
        z = self.encode(observations)
        for frame in np.flatnonzero(actions >= 0).tolist() if self.memory_size else ():
            check_deadline()
            here, past = slice(frame, frame + 1), z[frame - 1 : frame]
            z[here] = self.track(take(observations, here), past, actions[here])
        return z

    @abstractmethod
    def weigh(self, z: Float32s) -> tuple[Int64s, Float32s, Float32s]:
        """Each point's states (points × k, nearest first), their weights, and its distance."""

    @abstractmethod
    def regrouped(self, groups: Int64s) -> Self:
        """The same estimator, with state s renamed `groups[s]`."""

    def teacher(self) -> Encoder | None:
        """The network that gives Q-values, if the states were made from one."""
        return None

    def locate(self, inputs: Observed, field: str = "observations") -> Located:
        return self.locate_checked(self.spec.batch(inputs, field))

    def locate_episode(self, inputs: Observed, actions: Int64s) -> Located:
        observations = self.spec.batch(inputs)
        count = len(next(iter(observations.values())))
        if len(actions) not in (count - 1, count):
            message = f"an episode of {count} observations has {count - 1} actions between them"
            raise InvalidInput("BAD_ACTIONS", f"{message}, not {len(actions)}")
        return self.locate_points(
            self.encode_episodes(observations, np.append(-1, actions)[:count])
        )

    def locate_checked(self, observations: Observations) -> Located:
        return self.locate_points(self.encode(observations))

    def locate_points(self, z: Float32s) -> Located:
        states, weights, distance = self.weigh(z)
        confidence = (weights * (states == states[:, :1])).sum(1)
        return Located(states[:, 0], confidence, distance, ~(distance <= self.radius))

    def nearest_among(self, z: Float32s, states: NDArray[np.bool_]) -> tuple[Int64s, Float32s]:
        """The nearest of the marked states to each point, and the distance to it."""
        centres = np.flatnonzero(states[self.centre_states])
        chosen, distance = Centres(self.centres[centres]).nearest(z)
        return self.centre_states[centres[chosen]], distance

    def warm(self) -> None:
        for part in self.spec.parts:
            part.warm()
        self.weigh(self.centres[:1])
