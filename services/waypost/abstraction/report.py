"""How well a learned model describes steps that it was not fitted on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.abstraction.counts import Counts
from waypost.abstraction.learned import Learned
from waypost.arrays import Float32s, Int64s
from waypost.experience.transitions import Transitions
from waypost.run import Run

BLURRED = "quantised", "history"
"""The estimators whose states are regions of a continuous space."""
MAX_LARGEST_STATE = 0.995
MAX_UNKNOWN = 0.1
MAX_UNCERTAIN = 0.03
MIN_FORESEEN = 0.6
MIN_ACTION_GAIN = 0.005


def held_out_figures(learned: Learned, run: Run) -> tuple[dict[str, Any], Int64s]:
    """The report's figures, and the state of each held-out frame."""
    steps = learned.held_out
    assert steps is not None
    states, unknown = np.zeros(steps.frame_count, np.int64), np.zeros(steps.frame_count, bool)
    confidence = np.zeros(steps.frame_count, np.float32)
    estimator = learned.estimator
    size = len(steps.seen) if estimator.memory_size else 1024
    for start in range(0, len(steps.seen), size):
        run.report("testing", start, len(steps.seen))
        frames = steps.seen[start : start + size]
        z = estimator.encode_episodes(steps.take(frames), steps.arrivals[frames])
        found = estimator.locate_points(z)
        states[frames], confidence[frames] = found.states, found.confidence
        unknown[frames] = found.unknown
    return judge(learned.tested or learned.counts, steps, states, confidence, unknown), states


def judge(
    counts: Counts,
    held_out: Transitions,
    states: Int64s,
    confidence: Float32s,
    unknown: NDArray[np.bool_],
) -> dict[str, Any]:
    """The report's figures. The three arrays have an entry for each held-out frame."""
    before, after, actions = states[held_out.before], states[held_out.after], held_out.actions
    tried = counts.tries[before, actions] > 0
    right = counts.likeliest[before, actions] == after
    right_without_action = counts.edges.argmax(1)[before] == after
    steps = (before * counts.action_count + actions) * counts.state_count + after
    left = counts.tries.any(1)
    return {
        "held_out_steps": len(held_out),
        "next_state_accuracy": _share(right[tried]),
        "next_state_accuracy_without_action": _share(right_without_action[tried]),
        "transitions_foreseen": _share(
            np.isin(steps, counts.pairs * counts.state_count + counts.next_states)
        ),
        "reward_explained": explained(
            held_out.rewards[tried], counts.rewards[before, actions][tried]
        ),
        "action_coverage": _share(counts.tries[left] > 0),
        "unknown_share": _share(unknown[held_out.seen]),
        "uncertain_share": _share(confidence[held_out.seen] < 0.9),
        "largest_state_share": float(np.bincount(before).max() / len(before)),
        "connected_share": float(np.bincount(counts.regions[before]).max() / len(before)),
    }


def problems_of(figures: dict[str, Any], estimator: str) -> list[str]:
    """Signs of broken states, for where no return can be played."""
    problems = []
    gain = figures["next_state_accuracy"] - figures["next_state_accuracy_without_action"]
    if (share := figures["largest_state_share"]) > MAX_LARGEST_STATE:
        problems.append(f"collapsed: one state holds {share:.1%} of held-out observations")
    elif estimator == "encoded" and gain < MIN_ACTION_GAIN:
        problems.append("collapsed: knowing the action does not help to predict the next state")
    if estimator not in BLURRED and (share := figures["transitions_foreseen"]) < MIN_FORESEEN:
        problems.append(
            f"shattered: only {share:.0%} of held-out transitions were seen in training; "
            "there are too many states for this much data"
        )
    if (share := figures["unknown_share"]) > MAX_UNKNOWN:
        problems.append(f"shattered: {share:.0%} of held-out observations are far from every state")
    if estimator == "encoded" and (share := figures["uncertain_share"]) > MAX_UNCERTAIN:
        problems.append(f"shattered: {share:.0%} of held-out observations lie between two states")
    return problems


def _share(flags: NDArray[np.bool_]) -> float:
    return float(flags.mean()) if flags.size else 0.0


def explained(rewards: NDArray[Any], predicted: NDArray[Any]) -> float | None:
    """The share of the rewards' variance that is predicted; None if they never vary."""
    rewards = rewards.astype(np.float64)
    if not len(rewards) or (rewards == rewards[0]).all():
        return None
    return float(1 - np.square(rewards - predicted).mean() / rewards.var(0).mean())
