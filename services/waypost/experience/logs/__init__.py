"""Logged transitions: our `.npz` format, or a Minari dataset's folder."""

from dataclasses import dataclass
from typing import Any, ClassVar

from waypost.errors import Refused
from waypost.experience.actions import ActionSpec
from waypost.experience.logs.npz import read_npz
from waypost.experience.transitions import Transitions
from waypost.files import WorldFile


@dataclass(frozen=True)
class Log:
    name: str
    transitions: Transitions

    default_method: ClassVar[str] = "abstraction"

    @property
    def actions(self) -> ActionSpec:
        return ActionSpec(self.transitions.action_count)

    def describe(self) -> dict[str, Any]:
        steps = self.transitions
        return {
            "name": self.name,
            "kind": "log",
            "transitions": len(steps),
            "episodes": int(steps.episodes[-1]) + 1,
            "actions": steps.action_count,
            "tasks": steps.rewards.shape[1],
            "observation": steps.spec.describe(),
            "q_values": steps.q_values is not None,
            "default_method": self.default_method,
        }


def read_log(file: WorldFile) -> Log:
    if not file.path.is_dir():
        return Log(file.name, read_npz(file))
    try:
        from waypost.experience.logs.minari_folder import read_minari
    except ImportError as error:
        message = (
            f"{file.name} is a folder; to read Minari datasets, install Waypost's minari extra"
        )
        raise Refused("MISSING_PACKAGE", message) from error
    return Log(file.name, read_minari(file))
