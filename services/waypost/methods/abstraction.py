"""`abstraction`: learn discrete states from a simulator's or a log's observations."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from waypost.abstraction.gallery import Gallery
from waypost.abstraction.learned import Learned
from waypost.abstraction.report import held_out_figures, problems_of
from waypost.abstraction.settings import Settings as Settings
from waypost.abstraction.stages import Stage
from waypost.abstraction.verdict import Verdict
from waypost.decisions.result import Decisions, Places
from waypost.decisions.routes import routes
from waypost.errors import InvalidInput, Refused
from waypost.experience.actions import MAX_ACTIONS
from waypost.experience.logs import Log
from waypost.experience.simulator import Simulator
from waypost.mdp import Graph
from waypost.methods.opening import World
from waypost.model import Model
from waypost.model.parts import Origin
from waypost.run import Run
from waypost.snapshot import Snapshot

MIN_TRANSITIONS = 100
_ROUTE_WORK = 100_000_000  # Transitions × destinations.
_FINISHED = Snapshot({"stage": 1})  # Leaves the learner's checkpoint alone.


def check(world: World, settings: Settings) -> None:
    if isinstance(world, Simulator):
        world.spec  # noqa: B018 (refuses observations that cannot be read)
        actions = world.action_count
    elif isinstance(world, Log):
        actions = world.transitions.action_count
        if len(world.transitions) < MIN_TRANSITIONS:
            count = f"{len(world.transitions)} rows; learning needs at least {MIN_TRANSITIONS}"
            raise InvalidInput("BAD_LOG", f"{world.name} has {count}")
        if settings.estimator in ("memory", "history"):
            message = f"estimator {settings.estimator!r} learns from a simulator, not from a log"
            raise InvalidInput("BAD_SETTING", message)
        if settings.transitions is not None:
            message = "setting 'transitions' is for simulators; a log is used whole"
            raise InvalidInput("BAD_SETTING", message)
    else:
        message = f"abstraction learns from a simulator or a log, but {world.name} is a map"
        raise Refused("UNSUPPORTED", message)
    if not 2 <= actions <= MAX_ACTIONS:
        message = f"{world.name}: abstraction needs 2 to {MAX_ACTIONS} actions, not {actions}"
        raise InvalidInput("BAD_ACTIONS", message)


def learn(world: Simulator | Log, settings: Settings, origin: Origin, run: Run) -> Model:
    if isinstance(world, Log):
        from waypost.abstraction.offline.learning import learn_from_log

        return model_of(learn_from_log(world, settings, origin.seed, run), origin, world, run)
    from waypost.abstraction.auto import Search

    with world.reusing() as simulator:
        verdict, figures = Search(simulator, settings, origin.seed, run).best()
    if not isinstance(verdict.learned, Learned):
        return _tile_model(verdict, figures, origin, world)
    learned = replace(verdict.learned, figures=figures | verdict.learned.figures)
    return model_of(learned, origin, world, run, verdict)


def _tile_model(
    verdict: Verdict, figures: dict[str, Any], origin: Origin, world: Simulator
) -> Model:
    """Its decisions belong to levels, so the model itself has none."""
    from waypost.abstraction.tiles.candidate import TileCandidate

    tiled = verdict.learned
    assert isinstance(tiled, TileCandidate)
    report = {"summary": verdict.summary, "played": verdict.played, "estimator": tiled.name}
    report |= figures | tiled.figures | {"problems": verdict.problems}
    traffic = np.zeros(math.prod(tiled.estimator.shape), np.float32)
    nowhere = Places.at_states(np.zeros(0, np.int32), traffic)
    decisions = Decisions(np.full_like(traffic, np.nan), traffic, nowhere)
    return Model(
        origin, tiled.estimator, decisions, report, controller=tiled.controller(world.env_id)
    )


def model_of(
    learned: Learned,
    origin: Origin,
    world: Simulator | Log,
    run: Run,
    verdict: Verdict | None = None,
) -> Model:
    """Write the report, and find the decisions among the states. A log has no `verdict`."""
    counts = learned.counts
    figures, states = held_out_figures(learned, run)
    problems = verdict.problems if verdict else problems_of(figures, learned.name)
    destinations = 100 if learned.estimator.blurred else max(_ROUTE_WORK // len(counts.pairs), 100)
    decisions, route_figures = routes(
        Graph(counts.likeliest if learned.moves is None else learned.moves),
        Stage(run, _FINISHED, 0),
        seed=origin.seed,
        destinations=destinations,
    )
    report = {
        "summary": verdict.summary if verdict else [],
        "played": verdict.played if verdict else None,
        "estimator": learned.name,
        "keep": "control" if learned.mean_q is None else "values",
        **learned.figures,
        **figures,
        **route_figures,
        "problems": [*learned.problems, *problems],
    }
    env_id = world.env_id if isinstance(world, Simulator) else None
    controller = learned.controller(world.actions, env_id, verdict.kind if verdict else "vi")
    assert learned.held_out is not None
    gallery = Gallery.of(learned.held_out, states)
    return Model(origin, learned.estimator, decisions, report, counts, controller, gallery)
