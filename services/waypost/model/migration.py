"""Read a model of format 1, which had a `kind` and one `body`, into the parts of format 2."""

from typing import Any

import numpy as np

from waypost.decisions.result import Decisions, Places
from waypost.snapshot import Snapshot, nest, unnest

_MAX_PAIRS = 1 << 27  # Of a state and an action.


def from_format_1(old: Snapshot) -> Snapshot:
    """What this gives is then checked like any other file."""
    estimator_type, parts_of = _KINDS[old.meta["kind"]]
    header = {"origin": old.meta["origin"], "report": old.meta["report"]}
    new = Snapshot(header | {"estimator_type": estimator_type})
    shared = {
        "decisions": _decisions(**unnest("decisions", old.arrays)),
        "extras": _arrays(old, "extras"),
    }
    for name, part in (shared | parts_of(old.part("body"))).items():
        new = new.with_part(name, part)
    return new


def _arrays(old: Snapshot, name: str) -> Snapshot:
    return Snapshot({}, unnest(name, old.arrays))


def _decisions(score: Any, traffic: Any, points: Any) -> Snapshot:
    """Its decision points were single states, with no exits."""
    return Snapshot({}, Decisions(score, traffic, Places.at_states(points, traffic)).arrays())


def _spec(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """It did not say where an image's channels are, but told by this rule."""
    return [
        part | {"channels_first": len(sides) == 3 and sides[0] <= 4 and min(sides[1:]) > 16}
        for part in parts
        for sides in [part["shape"]]
    ]


def _estimator_only(body: Snapshot) -> dict[str, Snapshot]:
    return {"estimator": body}


def _map(body: Snapshot) -> dict[str, Snapshot]:
    """Its states kept the radius from blocked cells' centres, even on a map in metres.

    They stay, with their numbers and scores, but no plan uses those where the robot does not fit.
    """
    from waypost.maps.distances import squared_gaps
    from waypost.maps.floor import Safety
    from waypost.maps.grid import GridMap

    grid = GridMap.from_snapshot(Snapshot(body.meta["grid"], body.arrays))
    safety = Safety(**body.meta["safety"])
    states = squared_gaps(safety.passable(grid)) > safety.reach(grid)
    return {"estimator": Snapshot(body.meta, body.arrays | {"states": states})}


def _sampled(body: Snapshot) -> dict[str, Snapshot]:
    """It kept a row for each step: state, action and next state."""
    from waypost.abstraction.counts import Counts

    states, steps, actions = body.arrays["states"], body.arrays["steps"], body.meta["actions"]
    if type(actions) is not int or not 0 < len(states) * actions <= _MAX_PAIRS:
        raise ValueError("the number of states or actions is out of range")
    if (
        steps.dtype != np.int32
        or ((steps < 0) | (steps >= (len(states), actions, len(states)))).any()
    ):
        raise ValueError("a step names an unknown state or action")
    before, taken, after = steps.T
    counts = Counts.of_moves(before, taken, after, (len(states), actions))
    estimator = Snapshot({"spec": _spec(body.meta["layout"])}, {"states": states})
    return {
        "estimator": estimator.with_part(
            "grid", body.part("floor") if body.meta["floor"] else None
        ),
        "dynamics": Snapshot({}, counts.arrays()),
    }


def _abstraction(body: Snapshot) -> dict[str, Snapshot]:
    encoder, codebook = body.part("encoder"), unnest("emissions", body.arrays)
    arrays = nest("encoder", encoder.arrays) | nest("codebook", codebook)
    mean_q = {name: array for name, array in body.arrays.items() if name == "mean_q"}
    controller = {name: body.meta[name] for name in ("discount", "env_id")}
    controller["actions"] = {"count": body.arrays["counts/rewards"].shape[1], "start": 0}
    return {
        "estimator": Snapshot(encoder.meta | {"layout": _spec(encoder.meta["layout"])}, arrays),
        "dynamics": _arrays(body, "counts"),
        "controller": Snapshot(controller, mean_q),
        "gallery": _arrays(body, "gallery"),
    }


_KINDS = {
    "map": ("MapCells", _map),
    "table": ("ListedStates", _estimator_only),
    "sampled": ("NearestSample", _sampled),
    "abstraction": ("EncodedStates", _abstraction),
}
