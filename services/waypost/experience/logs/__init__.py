"""Logged transitions, from a file, a Minari dataset or arrays in memory.

Each format gives named fields. `names` says which role each plays, and `rows` makes them steps.
"""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from waypost.errors import InvalidInput, Refused
from waypost.experience.actions import ActionSpec
from waypost.experience.log_files import READERS, is_pickle
from waypost.experience.logs.fields import Fields, bad, pickled
from waypost.experience.logs.names import Chosen
from waypost.experience.logs.rows import Contents, read_rows
from waypost.experience.transitions import Transitions
from waypost.files import WorldFile


@dataclass(frozen=True)
class Log:
    """It is read when first used."""

    name: str
    source: Any
    """A `WorldFile`, or arrays in memory."""
    fields: Chosen = field(default_factory=dict)

    default_method: ClassVar[str] = "abstraction"

    @cached_property
    def contents(self) -> Contents:
        if isinstance(self.source, WorldFile) and is_pickle(self.source):
            raise pickled(self.name)
        try:
            return self._read()
        except InvalidInput as error:
            raise InvalidInput(error.reason, f"{self.name}: {error}") from None

    def _read(self) -> Contents:
        if not isinstance(self.source, WorldFile):
            return read_rows(_in_memory(self.source), self.fields)
        if not self.source.path.is_dir():
            reader = pkgutil.resolve_name(f"{__name__}.{READERS[self.source.path.suffix.lower()]}")
            with reader(self.source) as source:
                return read_rows(source, self.fields)
        if self.fields:
            raise InvalidInput("BAD_SETTING", "setting 'fields' is not for a Minari dataset")
        try:
            from waypost.experience.logs.minari_folder import read_minari
        except ImportError as error:
            advice = "to read Minari datasets, install Waypost's minari extra"
            raise Refused("MISSING_PACKAGE", f"{self.name} is a folder; {advice}") from error
        return read_minari(self.source)

    @property
    def transitions(self) -> Transitions:
        return self.contents.transitions

    @property
    def actions(self) -> ActionSpec:
        return self.contents.actions

    def describe(self) -> dict[str, Any]:
        steps, menu = self.transitions, self.actions.menu
        return {
            "name": self.name,
            "kind": "log",
            "transitions": len(steps),
            "episodes": int(steps.episodes[-1]) + 1,
            "terminations": int(steps.terminations.sum()),
            "actions": steps.action_count,
            **({} if menu is None else {"action_menu": menu.astype(float).round(3).tolist()}),
            "tasks": steps.rewards.shape[1],
            "observation": steps.spec.describe(),
            "q_values": steps.q_values is not None,
            "fields": self.contents.understood,
            "default_method": self.default_method,
        }


def _in_memory(source: Any, prefix: str = "") -> Fields:
    """A data frame, a mapping of arrays, or an object that has them, such as a replay buffer."""
    if hasattr(source, "columns"):
        from waypost.experience.logs.tables import table_fields

        return table_fields(source)
    if not isinstance(source, Mapping):
        source = {k: v for k, v in vars(source).items() if isinstance(v, np.ndarray | dict)}
    found: Fields = {}
    for key, value in source.items():
        name = f"{prefix}{key}"
        if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
            value = {part: [row.get(part) for row in value] for part in value[0]}
        if isinstance(value, Mapping):
            found |= _in_memory(value, f"{name}/")
        else:
            found[name] = partial(_array, name, value)
    return found


def _array(name: str, value: Any) -> NDArray[Any]:
    try:
        return np.asarray(value)
    except ValueError:
        raise bad(f"{name} has rows of unequal length") from None
