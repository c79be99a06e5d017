"""Waypost learns where the decisions are in a world, and a small discrete model of it.

The names below load on first use, so that the command line starts without numpy or numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from waypost.errors import WaypostError

if TYPE_CHECKING:
    from waypost.mdp import Mdp
    from waypost.methods import train
    from waypost.methods.transfer import learn_goal
    from waypost.model import Model, load
    from waypost.model.evaluation import evaluate

__all__ = ["Mdp", "Model", "WaypostError", "evaluate", "learn_goal", "load", "train"]

_HOMES = {
    "Mdp": "mdp",
    "Model": "model",
    "evaluate": "model.evaluation",
    "learn_goal": "methods.transfer",
    "load": "model",
    "train": "methods",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'waypost' has no attribute {name!r}")
    return getattr(import_module(f"waypost.{_HOMES[name]}"), name)
