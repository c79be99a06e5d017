"""MinAtar's games (Young and Tian, 2019), which come from an optional package under the GPL."""

from typing import Any

import gymnasium

from waypost.errors import Refused

PREFIX = "MinAtar/"


def register() -> None:
    """Make the games' ids known to Gymnasium."""
    try:
        from minatar.gym import register_envs
    except ImportError as error:
        message = (
            "MinAtar is Waypost's optional extra [minatar], under the GPL: pip install minatar"
        )
        raise Refused("MISSING_PACKAGE", message) from error
    if not any(env_id.startswith(PREFIX) for env_id in gymnasium.registry):
        register_envs()


class Repeatable(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Makes an episode depend on its seed alone.

    MinAtar lets the last action of one episode stick in the next.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self._game = env.get_wrapper_attr("game")
        self._game.seed(0)  # From here on, the game and its sticky actions share one generator.

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._game.last_action = 0
        if seed is not None:
            self._game.random.seed(
                seed
            )  # MinAtar would make a new generator, at 20 times the cost.
        return self.env.reset(options=options)
