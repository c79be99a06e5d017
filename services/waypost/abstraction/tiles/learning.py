"""Learn a tile world in rounds: explore, fit the rule, and stop when rounds teach it nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from waypost.abstraction.learned import Unsuited
from waypost.abstraction.settings import Settings
from waypost.abstraction.stages import Round
from waypost.abstraction.tiles.candidate import TileCandidate
from waypost.abstraction.tiles.estimator import Tiles
from waypost.abstraction.tiles.exploring import Explorer
from waypost.abstraction.tiles.features import UNSEEN, Codes, Shape
from waypost.abstraction.tiles.fitting import Steps, fit_rule, mistakes
from waypost.abstraction.tiles.merging import merged_codes
from waypost.abstraction.tiles.reader import Reader, picture_of
from waypost.abstraction.tiles.rule import Rule
from waypost.abstraction.tiles.tiling import MAX_FIRST_CODES
from waypost.arrays import Float32s, Int64s
from waypost.experience.rollout import Policy, collect
from waypost.experience.simulator import Simulator
from waypost.experience.transitions import Transitions
from waypost.run import Run
from waypost.snapshot import Snapshot, nest, unnest

USUAL_STEPS = 100_000
MAX_PICTURE_BYTES = 1 << 21

_MAX_CODES_KEPT, _MERGING_CODES = 1 << 26, 1 << 21
"""Steps × tiles: in all, and of the latest steps, on which merges are tried."""
_PROBE_EPISODES, _PROBE_LENGTH = 64, 4
_LAYOUTS = 16
"""With fewer among the probe's episodes, `auto` leaves the world to estimators that list states."""
_LEAST_ROUND, _GROWTH = 1000, 0.25
_QUIET_ROUNDS = 3
_LESSON, _RARE = 0.1, 0.0005
"""A round is quiet unless refitting mends more than these shares of its mistakes and its steps."""
_RETRIAL, _UNSOUND = 4, 0.02
"""In every fourth round, merges are tried anew if refitting left this share of the steps wrong."""
_WRONG_TILES = 4
"""The most a step that `auto` bears in the first round. One wandering enemy makes 1.5."""
_EPISODE_LENGTHS = 2, 6
"""In turn, times the grid's height plus width. Short episodes show more layouts."""
_NO_TILES = "the pictures are not made of tiles"


@dataclass
class _Progress:
    """All that a checkpoint holds. `steps` have the reader's codes, which `merged` renumbers."""

    reader: Reader
    steps: Steps
    merged: Codes
    rounds: int = 0
    quiet: int = 0
    unmended: float = 0.0
    """The share of the last round's steps that the rule fitted to them still gets wrong."""

    def snapshot(self) -> Snapshot:
        meta = {"shape": list(self.steps.shape), "tally": [self.rounds, self.quiet, self.unmended]}
        arrays = nest("steps", self.steps.arrays()) | {"merged": self.merged}
        return Snapshot(meta, arrays).with_part("reader", self.reader.snapshot())

    @classmethod
    def from_snapshot(cls, saved: Snapshot, simulator: Simulator) -> Self:
        reader = Reader.from_snapshot(saved.part("reader"), simulator.spec)
        columns = {name: a.copy() for name, a in unnest("steps", saved.arrays).items()}
        steps = Steps(Shape(*saved.meta["shape"]), simulator.action_count, 256, **columns)
        return cls(reader, steps, saved.arrays["merged"], *saved.meta["tally"])


class TileLearner:
    def __init__(self, simulator: Simulator, settings: Settings, seed: int, run: Run) -> None:
        self._simulator, self._seed, self._run = replace(simulator, full_size=True), seed, run
        self._discount, self._chosen = settings.discount or 0.99, settings.estimator == "tiles"
        self.step_count = 0

    def improve(self, cap: int | None) -> Iterator[TileCandidate]:
        """Yield a model when the rule stops changing, or at `cap` steps. May raise `Unsuited`.

        If the caller finds it wanting and asks again, learning goes on, as long as that mends it.
        """
        cap, saved = cap or USUAL_STEPS, self._run.resume()
        at = _Progress.from_snapshot(saved, self._simulator) if saved else self._probe(cap)
        cap = min(cap, _MAX_CODES_KEPT // at.steps.before.shape[1])
        rule, wrong, mended = fit_rule(at.steps.recoded(at.merged), self._run).rule, 1.0, True
        while True:
            self.step_count = len(at.steps)
            if at.quiet >= _QUIET_ROUNDS or len(at.steps) >= cap:
                yield self._candidate(at, rule, wrong)
                if len(at.steps) >= cap or not mended:
                    return
                at.quiet, mended = 0, False
            count = min(max(round(_GROWTH * len(at.steps)), _LEAST_ROUND), cap - len(at.steps))
            run = Round(self._run, "learning the tiles' rule", len(at.steps), cap, {})
            fresh = self._explore(at, rule, count, run)
            unforeseen = mistakes(rule, fresh.recoded(at.merged))
            wrong = float(unforeseen[0].mean())
            at.steps = at.steps.followed_by(fresh)
            if at.rounds % _RETRIAL == _RETRIAL - 1 and at.unmended > _UNSOUND:
                at.merged = np.full(256, UNSEEN, np.uint8)
            self._number_new_codes(at)
            latest = at.steps.select(slice(-_MERGING_CODES // at.steps.before.shape[1], None))
            merged, wrong_tiles = merged_codes(latest.recoded(at.merged), run)
            at.merged, self.step_count = merged[at.merged], len(at.steps)
            if not (at.rounds or self._chosen) and wrong_tiles > _WRONG_TILES:
                raise Unsuited("no rule predicts how the tiles change")
            steps = at.steps.recoded(at.merged)
            rule = fit_rule(steps, run).rule
            remaining = mistakes(rule, steps.select(slice(-count, None))).sum(1)
            lessons, at.unmended = unforeseen.sum(1) - remaining, float(remaining[0] / count)
            taught = (lessons > np.maximum(_LESSON * unforeseen.sum(1), _RARE * count)).any()
            at.rounds, at.quiet = at.rounds + 1, 0 if taught else at.quiet + 1
            mended = mended or bool(taught)
            self._run.checkpoint(at.snapshot)

    def _probe(self, cap: int) -> _Progress:
        """Find the tiles, in the first steps of many episodes."""
        simulator, count = self._simulator, min(_PROBE_EPISODES * _PROBE_LENGTH, cap)
        picture = picture_of(simulator.spec)
        if picture is None or simulator.spec.frame_bytes > MAX_PICTURE_BYTES:
            raise Unsuited(f"there is no picture of at most {MAX_PICTURE_BYTES >> 20} MB")
        if cap < 2 * _LEAST_ROUND and not self._chosen:
            raise Unsuited("too few of the 'transitions' are left")
        probe = collect(simulator, count, self._seed, self._run, None, 8, _PROBE_LENGTH)
        self.step_count, few = len(probe), "the episodes have few layouts"
        firsts = np.unique(probe.episodes, return_index=True)[1]
        starts = {frame.tobytes() for frame in probe.frames[picture.name][probe.before[firsts]]}
        if len(starts) < _LAYOUTS and not self._chosen:
            raise Unsuited(few)
        if not (reader := Reader.of(probe, picture.name)):
            raise Unsuited(_NO_TILES)
        steps = _steps(probe.encoded(reader.learn(probe.frames)), reader.shape(probe.frames))
        at = _Progress(reader, steps, np.full(256, UNSEEN, np.uint8))
        self._number_new_codes(at)
        if len(reader.tiles) > MAX_FIRST_CODES:
            raise Unsuited(_NO_TILES)
        if _layout_count(at.steps, firsts) < _LAYOUTS and not self._chosen:
            raise Unsuited(few)
        return at

    def _explore(self, at: _Progress, rule: Rule, count: int, run: Run) -> Steps:
        def recode(codes: Float32s) -> Codes:
            return at.merged[codes.astype(np.uint8)]

        rng, shape = np.random.default_rng([self._seed, at.rounds]), at.steps.shape
        policy: Policy | None = None
        if at.rounds and rule.is_agent.any():
            policy = Explorer(at.steps.recoded(at.merged), rule, self._discount, recode, rng)
        length = sum(shape) * _EPISODE_LENGTHS[at.rounds % 2]
        limit, seed = min(length, self._simulator.max_episode_steps), int(rng.integers(1 << 31))
        played = collect(self._simulator, count, seed, run, policy, 16, limit, at.reader.learn)
        return _steps(played, shape)

    def _number_new_codes(self, at: _Progress) -> None:
        """Each code that is not noise gets a number of its own, unless it was merged before."""
        kept, earlier = at.reader.drop_noise(), np.full(256, UNSEEN, np.uint8)
        np.maximum.at(earlier, kept, at.merged)
        at.steps = replace(at.steps.recoded(kept), code_count=256)
        used = np.zeros(256, bool)
        used[at.steps.before] = used[at.steps.after] = True
        labels = np.where(earlier == UNSEEN, 256 + np.arange(256), earlier)[used]
        at.merged = np.full(256, UNSEEN, np.uint8)
        at.merged[used] = UNSEEN + 1 + np.unique(labels, return_inverse=True)[1]

    def _candidate(self, at: _Progress, rule: Rule, wrong: float) -> TileCandidate:
        tiling, spec = at.reader.tiling, self._simulator.spec
        figures = {
            "tile_pixels": [tiling.down.pitch, tiling.across.pitch],
            "grid": list(at.steps.shape),
            "codes": len(rule.is_agent) - UNSEEN - 1,
            "rule_nodes": len(rule.nodes) + len(rule.outcome),
            "next_state_accuracy": 1 - wrong,
        }
        reader = Reader.from_snapshot(
            at.reader.snapshot(), spec
        )  # The original may go on learning.
        tiles = Tiles(spec, reader, at.merged, rule, self._discount)
        settled, paid = at.quiet >= _QUIET_ROUNDS, bool(at.steps.rewards.any())
        return TileCandidate(tiles, self._simulator.actions, figures, settled, not at.quiet, paid)


def _steps(played: Transitions, shape: Shape) -> Steps:
    codes = played.frames[""].astype(np.uint8)
    before, after = codes[played.before], codes[played.after]
    rewards, ends = played.rewards[:, 0], played.terminations
    return Steps(shape, played.action_count, 256, before, played.actions, after, rewards, ends)


def _layout_count(steps: Steps, firsts: Int64s) -> int:
    """A layout is what no step changes: the grid, with codes that turn into each other as one."""
    changed = steps.before != steps.after
    links = np.ones(changed.sum()), (steps.before[changed], steps.after[changed])
    kinds = connected_components(coo_array(links, (256, 256)), directed=False)[1]
    tiles = steps.before[firsts, : steps.shape.rows * steps.shape.columns]
    return len(np.unique(kinds[tiles], axis=0))
