"""What a report can say of a policy that was never played."""

from typing import Any

import numpy as np

from waypost.abstraction.learned import Learned
from waypost.abstraction.planning import expected_visits
from waypost.arrays import Int64s
from waypost.experience.transitions import Transitions

_FEW_TRIES = 3
_NAMED_STATES = 5
_LONGEST = 5000
_UNPLAYED = "Nothing was played, as this is a log. `waypost evaluate --world ID` can play it."


def outlook(learned: Learned, steps: Transitions, states: Int64s, logged: Int64s) -> dict[str, Any]:
    """Figures for the report. `logged` is how often each state and action was really taken."""
    counts, lengths = learned.counts, np.bincount(steps.episodes)
    if learned.q_values is None:
        weights, where = np.ones(counts.state_count), "of the states"
        thin = logged.max(1) < _FEW_TRIES
        figures, summary = {}, "The log has no rewards, so a policy needs a goal."
    else:
        actions, each = learned.q_values.argmax(1), np.arange(counts.state_count)
        starts = states[steps.before[np.cumsum(lengths) - lengths]]
        horizon = min(int(lengths.max()), _LONGEST)
        weights, where = expected_visits(counts, actions, starts, horizon), "of the policy's steps"
        thin = logged[each, actions] < _FEW_TRIES
        returns = np.bincount(steps.episodes, steps.rewards[:, 0])
        if len(returns) > 1 and not steps.terminations[-1] and lengths[-1] < lengths.max():
            returns = returns[:-1]  # The recording stopped in mid-episode.
        figures = {
            "predicted_return": float(weights @ counts.rewards[each, actions, 0]),
            "logged_return": float(returns.mean()),
            "departures": float(weights @ (logged[each, actions] < logged.max(1)) / weights.sum()),
        }
        summary = (
            "The counts predict a return of {predicted_return:.4g}; the log's own is "
            "{logged_return:.4g}. The policy leaves the log's usual action in {departures:.0%} "
            "of its steps."
        ).format(**figures)
    share = float(weights @ thin / weights.sum())
    thinnest = np.argsort(-weights * thin, kind="stable")[
        : min(_NAMED_STATES, (weights * thin > 0).sum())
    ]
    coverage = f"Coverage is thin, under {_FEW_TRIES} logged tries, for {share:.1%} {where}."
    return {
        "summary": [_UNPLAYED, summary, coverage],
        "transitions": len(steps),
        **figures,
        "thin_share": share,
        "thin_states": thinnest.tolist(),
    }
