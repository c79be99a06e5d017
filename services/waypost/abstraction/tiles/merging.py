"""Merge codes that differ only in looks, such as a floor in light and in shade.

Two codes are merged if, away from the agent, tiles turn from one into the other in ways that the
rule cannot predict; if that is not something moving about; and if the rest of the world is
predicted as well without the difference. Predictions are tested by two-fold cross-validation.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from waypost.abstraction.tiles.features import Codes, describe
from waypost.abstraction.tiles.fitting import Steps, fit_rule
from waypost.arrays import Int64s
from waypost.run import Run

_BLOCK = 50
"""Steps in a row that go to one fold. They are much alike, so they count as one witness."""
_WITNESSES = 4
_UNPREDICTED = 0.05
"""Of the steps with a change between two codes."""
_TRIALS = 7
"""The most merges tried at one time. Others wait for the next round."""
_HARM = 1.05
"""By more than this factor, and more than chance, a merge must not raise the mistakes elsewhere."""


class _Trial:
    """How the rule does on held-out steps, with each code given the new number in `codes`."""

    def __init__(self, steps: Steps, codes: Codes, run: Run) -> None:
        steps, odd = steps.recoded(codes), np.arange(len(steps)) // _BLOCK % 2 == 1
        self.codes, self.predicted, self.nats = codes, np.empty_like(steps.after), 0.0
        for fold in (odd, ~odd):
            fit = fit_rule(steps.select(~fold), run)
            held_out = steps.before[fold], steps.shape, steps.actions[fold]
            self.predicted[fold] = fit.rule.predict(*held_out)
            self.is_agent, self.nats = fit.rule.is_agent, self.nats + fit.outcome_nats
        self.wrong_tiles = int((self.predicted != steps.after).sum())

    def mistakes(self, steps: Steps, coarse: Codes) -> int:
        """The steps that are wrong even if codes are told apart no better than in `coarse`."""
        coarser = np.zeros(len(coarse), np.uint8)
        coarser[self.codes] = coarse
        return int((coarser[self.predicted] != coarse[steps.after]).any(1).sum())


def merged_codes(steps: Steps, run: Run) -> tuple[Codes, float]:
    """Each code's new number, and the tiles that the rule then gets wrong in a held-out step."""
    best = apart = _Trial(steps, np.arange(steps.code_count, dtype=np.uint8), run)
    pairs = _unpredicted_pairs(steps, apart)
    coarse, kept = _merged(steps.code_count, pairs), list[int]()
    mistakes = apart.mistakes(steps, coarse)
    # All at once if that does no harm, and otherwise by halves.
    batches = [np.arange(len(pairs))] if len(pairs) else []
    for _ in range(_TRIALS):
        if not batches:
            break
        batch = batches.pop(0)
        trial = _Trial(steps, _merged(steps.code_count, pairs[[*kept, *batch]]), run)
        harmless = _no_more(trial.mistakes(steps, coarse), mistakes)
        if harmless and _no_more(trial.nats, apart.nats) and trial.wrong_tiles < best.wrong_tiles:
            kept, best = [*kept, *batch], trial
        elif len(batch) > 1:
            batches += np.array_split(batch, 2)
    return best.codes, best.wrong_tiles / len(steps)


def _no_more(new: float, old: float) -> bool:
    return new <= _HARM * old + 3 * np.sqrt(old + 10)


def _unpredicted_pairs(steps: Steps, trial: _Trial) -> Int64s:
    (height, width), count = steps.shape, steps.code_count
    rows, tiles = np.nonzero(steps.before != steps.after)
    agents = describe(steps.before, steps.shape, trial.is_agent)[0][rows]
    gaps = np.abs(np.subtract(np.divmod(tiles, width), np.divmod(agents, width))).sum(0)
    away = (gaps > 1) | (agents < 0) | (tiles >= height * width)
    rows, tiles = rows[away], tiles[away]
    low, high = np.sort([steps.before[rows, tiles], steps.after[rows, tiles]], 0).astype(np.int64)
    keys, wrong = low * count + high, trial.predicted[rows, tiles] != steps.after[rows, tiles]

    def tally(groups: Int64s, keys: Int64s) -> Int64s:
        """For each pair of codes, the groups that hold it."""
        return np.bincount(np.unique(groups * count**2 + keys) % count**2, minlength=count**2)

    changes, missed = tally(rows, keys), tally(rows[wrong], keys[wrong])
    witnesses = tally(rows[wrong] // _BLOCK, keys[wrong])
    a, b = np.divmod(
        np.flatnonzero((witnesses >= _WITNESSES) & (missed > _UNPREDICTED * changes)), count
    )
    # What moves is conserved: no sum of the steps' changes in number turns just one a into a b.
    # Then that change has a high leverage among those that were seen.
    change = (steps.counts[1] - steps.counts[0]).astype(float)
    inverse = np.linalg.inv(change.T @ change + 1e-3 * np.eye(count))
    return np.column_stack([a, b])[
        inverse[a, a] + inverse[b, b] - 2 * inverse[a, b] < 2 / _WITNESSES
    ]


def _merged(count: int, pairs: Int64s) -> Codes:
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return connected_components(links, directed=False)[1].astype(np.uint8)
