"""`abstraction`: learn discrete states from a simulator's or a log's observations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.controller import Controller
from waypost.abstraction.estimators.encoded import EncodedStates
from waypost.abstraction.gallery import Gallery
from waypost.abstraction.learned import Learned
from waypost.abstraction.report import judge, problems_of
from waypost.abstraction.settings import Settings as Settings
from waypost.arrays import Float32s, Int64s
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
_ROUTE_WORK = 200_000_000  # States × actions × destinations.


def check(world: World, settings: Settings) -> None:
    if isinstance(world, Simulator):
        world.spec  # noqa: B018 (refuses observations that cannot be read)
        actions = world.action_count
    elif isinstance(world, Log):
        actions = world.transitions.action_count
        if len(world.transitions) < MIN_TRANSITIONS:
            count = f"{len(world.transitions)} rows; learning needs at least {MIN_TRANSITIONS}"
            raise InvalidInput("BAD_LOG", f"{world.name} has {count}")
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
    """`auto` tries `control`, and turns to `values` only if that fails in a world with rewards."""
    from waypost.abstraction.control.learning import learn_control, unsuited
    from waypost.abstraction.values.learning import learn_values

    saved = run.resume()
    if settings.keep != "values" and (saved is None or "unit" not in saved.meta):
        learned = learn_control(world, settings, origin.seed, run)
        if settings.keep == "control" or not learned.counts.rewards.any():
            return model_of(learned, "control", origin, world, run)
        if not unsuited(learned):
            model = model_of(learned, "control", origin, world, run)
            if model.report["passed"]:
                return model
        del learned  # Its observations take much memory.
        saved = None
    learned = learn_values(world, settings, origin.seed, _Resuming(run, saved))
    return model_of(learned, "values", origin, world, run)


def model_of(
    learned: Learned, keep: str, origin: Origin, world: Simulator | Log, run: Run
) -> Model:
    """Test the states on the held-out steps, and find the decisions among them."""
    counts = learned.counts
    states, confidence, unknown = _locate_held_out(learned, run)
    figures = judge(counts, learned.held_out, states, confidence, unknown)
    problems = problems_of(figures, keep) + learned.figures.get("problems", [])
    destinations = max(_ROUTE_WORK // counts.tries.size, 100)
    decisions, route_figures = routes(
        Graph(counts.likeliest), _Reporting(run), seed=origin.seed, destinations=destinations
    )
    report = {
        "keep": keep,
        "transitions": int(counts.counts.sum()),
        **figures,
        **learned.figures,
        **route_figures,
        "problems": problems,
    }
    estimator = EncodedStates(learned.encoder, learned.codebook)
    env_id = world.env_id if isinstance(world, Simulator) else None
    controller = Controller(
        estimator, counts, world.actions, learned.discount, learned.mean_q, env_id
    )
    gallery = Gallery.of(learned.held_out, states)
    return Model(origin, estimator, decisions, report, counts, controller, gallery)


def _locate_held_out(learned: Learned, run: Run) -> tuple[Int64s, Float32s, NDArray[np.bool_]]:
    """Each held-out frame's state, how sure that is, and whether it is unknown."""
    steps = learned.held_out
    states, unknown = np.zeros(steps.frame_count, np.int64), np.zeros(steps.frame_count, bool)
    confidence = np.zeros(steps.frame_count, np.float32)
    for start in range(0, len(steps.seen), 1024):
        run.report("testing", start, len(steps.seen))
        frames = steps.seen[start : start + 1024]
        z = learned.encoder.encode(steps.take(frames))
        states[frames], confidence[frames], distance = learned.codebook.locate(z)
        unknown[frames] = distance > learned.codebook.radius
    return states, confidence, unknown


@dataclass
class _Reporting(Run):
    """For a short stage, which leaves the learner's checkpoint alone."""

    run: Run

    def report(self, stage: str, done: float, total: float, **figures: float) -> None:
        self.run.report(stage, done, total, **figures)


@dataclass
class _Resuming(_Reporting):
    """For the second learner of `auto`, which must not be handed the first one's checkpoint."""

    saved: Snapshot | None

    def checkpoint(self, snapshot: Callable[[], Snapshot]) -> None:
        self.run.checkpoint(snapshot)

    def resume(self) -> Snapshot | None:
        return self.saved
