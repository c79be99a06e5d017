"""The second paper's worlds. Importing this registers them with Gymnasium."""

import gymnasium

_SHAPES = "waypost.worlds.envs.shapes:ShapesWorld"
_SHAPES_VARIANTS: dict[str, dict[str, object]] = {
    "": {},
    "4": {"objects": 4},
    **{f"-{task}": {"tasks": (task,)} for task in ("2S", "3S", "2R", "3R", "3ST", "2D", "3D")},
    "-2and2S": {"objects": 4, "tasks": ("2&2S",)},
    "-3S-3R": {"tasks": ("3S", "3R")},
}

gymnasium.register(
    "Waypost/ColumnWorld-v0", "waypost.worlds.envs.column:ColumnWorld", max_episode_steps=6
)
for _suffix, _options in _SHAPES_VARIANTS.items():
    gymnasium.register(
        f"Waypost/ShapesWorld{_suffix}-v0", _SHAPES, max_episode_steps=25, kwargs=_options
    )
