"""The one table of field names, which serves every format."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from waypost.experience.logs.fields import bad

NAMES = {
    "observations": "observations observation obs states state",
    "actions": "actions action acts act",
    "rewards": "rewards reward rews rew next_reward",
    "next_observations": "next_observations next_observation next_obs obs_next observation_next "
    "observations_next next_states next_state state_next",
    "terminations": "terminations termination terminated terminals terminal is_terminal",
    "truncations": "truncations truncation truncated timeouts timeout",
    "dones": "dones done next_done is_last",
    "starts": "episode_starts episode_start is_first",
    "episodes": "episodes episode episode_id episode_index ep trajectory trajectory_id traj_id",
    "times": "t time timestamp step steps timestep frame_index",
    "splits": "indices",
    "q_values": "q_values",
}
"""What each field means, and what it may be called."""

_IN_COLUMNS = ("observations", "next_observations", "actions", "rewards", "q_values")
_ROLES = {name: role for role, names in NAMES.items() for name in names.split()}
_PREFIXES = sorted((name for name in _ROLES if _ROLES[name] in _IN_COLUMNS), key=len, reverse=True)
_PIECE = re.compile(
    rf"({'|'.join(_PREFIXES).replace('_', '[_. -]?')})(/|[_. \[-]+|(?=\d))(.+?)\]?", re.IGNORECASE
)
_BY_LETTERS = {name.replace("_", ""): role for name, role in _ROLES.items()}
_LISTED = 30

Chosen: TypeAlias = Mapping[str, str | Sequence[str]]
"""The user's own word on which fields play a role."""
Pieces: TypeAlias = dict[str, str]
"""A role's fields, by their key within it: "" if whole, "/hand" for a part, "0" for a column."""


def assign(names: Iterable[str], chosen: Chosen) -> dict[str, Pieces]:
    """The fields that play each role. A whole field wins over columns that begin with its name."""
    names = list(names)
    given = {role: _chosen(role, value, names) for role, value in chosen.items()}
    taken = {name for pieces in given.values() for name in pieces.values()}
    found: dict[str, Pieces] = {}
    for name in names:
        role, key = _role_of(name)
        if role and role not in given and name not in taken:
            other = found.setdefault(role, {}).setdefault(key, name)
            if other != name and role != "times":
                raise bad(
                    f"both {other!r} and {name!r} could be the {role}; rename one, {_advice(role)}"
                )
    for role, pieces in found.items():
        if "" in pieces:
            if any(key.startswith("/") for key in pieces):
                raise bad(f"{pieces['']} is given both whole and in parts")
            found[role] = {"": pieces[""]}
        elif len({(_stem(name), key.isdecimal()) for key, name in pieces.items()}) > 1 and not any(
            key.startswith("/") for key in pieces
        ):
            problem = f"it is unclear which of {listed(list(pieces.values()))} are the {role}"
            raise bad(f"{problem}; rename them, {_advice(role)}")
        elif all(key.isdecimal() for key in pieces):
            found[role] = dict(sorted(pieces.items(), key=lambda piece: int(piece[0])))
    found |= {role: pieces for role, pieces in given.items() if pieces}
    for role in ("observations", "actions"):
        if role not in found:
            wanted = ", ".join(NAMES[role].split())
            problem = f"the field {role} is missing. Found: {listed(names)}. Wanted: {wanted}"
            raise bad(f"{problem}, or columns such as {NAMES[role].split()[2]}_0; {_advice(role)}")
    return found


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return (", ".join(name[:40] for name in names[:_LISTED]) or "nothing") + more


def _role_of(name: str) -> tuple[str | None, str]:
    if role := _BY_LETTERS.get(_letters(name)):
        return role, ""
    if piece := _PIECE.fullmatch(name):
        role, key = _BY_LETTERS[_letters(piece[1])], "/" * (piece[2] == "/") + piece[3]
        if role == "observations" and (later := re.fullmatch(r"(?i)(.+)[_. -]next", key)):
            return "next_observations", later[1]
        return role, key
    return None, ""


def _stem(name: str) -> str:
    piece = _PIECE.fullmatch(name)
    return _letters(piece[1] if piece else name)


def _letters(name: str) -> str:
    return re.sub(r"[_. -]", "", name.casefold())


def _chosen(role: str, value: str | Sequence[str], names: list[str]) -> Pieces:
    if role not in NAMES:
        raise bad(f"setting 'fields' has the key {role!r}, but its keys are {', '.join(NAMES)}")
    wanted = [value] if isinstance(value, str) else list(value)
    for name in set(wanted) - set(names):
        raise bad(f"setting 'fields' names {name!r}, which is missing. Found: {listed(names)}")
    return {"": wanted[0]} if len(wanted) == 1 else {str(i): name for i, name in enumerate(wanted)}


def _advice(role: str) -> str:
    return f'or name your own with the setting fields={{"{role}": ["NAME", ...]}}'
