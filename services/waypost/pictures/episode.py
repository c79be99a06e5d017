"""One episode, as a GIF."""

import io
import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from waypost.abstraction.gallery import as_pictures
from waypost.atomic import write_atomically
from waypost.errors import Refused
from waypost.experience.observations import ObservationSpec
from waypost.experience.rollout import play
from waypost.experience.simulator import Env
from waypost.experience.wrappers import Lent
from waypost.model import Model
from waypost.model.evaluation import policy_player, seeds_of, world_of

MAX_FRAMES = 1000
_SIDE = 320
_FRAME_MS, _LAST_FRAME_MS = 80, 1000


def draw_episode(
    model: Model,
    path: str | os.PathLike[str],
    world: str | Env | None = None,
    *,
    kind: str | None = None,
    seed: int = 0,
    steps: int = MAX_FRAMES,
) -> None:
    """Write the first `steps` steps of the episode with this seed.

    The frames are the environment's own if it renders, and otherwise the observations.
    """
    simulator = world_of(model, world)
    choose = policy_player(model, kind)
    options = {"render_mode": "rgb_array"} if simulator.can_render else {}
    with closing(simulator.make(**options)) as env:
        camera = _Camera(env, simulator.spec)
        filmed = replace(simulator, factories=[lambda: Lent(camera)], env_id=None)
        limit = min(steps, simulator.max_episode_steps)
        play(filmed, choose, seeds_of(model, seed, 1), max_episode_steps=limit)
    first, *rest = camera.images()
    data = io.BytesIO()
    durations = [_FRAME_MS] * len(rest) + [_LAST_FRAME_MS]
    first.save(data, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    write_atomically(Path(path), data.getvalue())


class _Camera(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Keeps a frame for every observation that passes."""

    def __init__(self, env: Env, spec: ObservationSpec) -> None:
        super().__init__(env)
        self._spec = spec
        self._rendered: list[Image.Image] = []
        self._observed: list[NDArray[Any]] = []

    def observation(self, observation: Any) -> Any:
        if self.render_mode == "rgb_array":
            self._rendered.append(rendered(self))
        else:
            self._observed.append(max(self._spec.one(observation).values(), key=np.size).copy())
        return observation

    def images(self) -> list[Image.Image]:
        return self._rendered or list(map(_image, as_pictures(np.concatenate(self._observed))))


def rendered(env: Env) -> Image.Image:
    """What an environment in the mode "rgb_array" draws."""
    try:
        frame = np.asarray(env.render())
    except gymnasium.error.DependencyNotInstalled as error:
        raise Refused("MISSING_PACKAGE", f"cannot draw the environment: {error}") from error
    return _image((255 * frame if frame.dtype.kind == "f" else frame).astype(np.uint8))


def _image(frame: NDArray[np.uint8]) -> Image.Image:
    """Small frames grow by a whole factor, so that their pixels stay square."""
    image = Image.fromarray(frame)
    factor = max(_SIDE // max(image.size), 1)
    image = image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)
    image.thumbnail((_SIDE, _SIDE))
    return image
