"""A cloned HMM (George et al., 2021), grown by splitting and merging states (Petrov et al., 2006).

Each view has some hidden clones. A round splits every state in two, fits the result by EM, and then
merges the clones that predict alike, so that a view ends with as many as the past can tell apart.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from waypost.abstraction.estimators.filter import MAX_CLONES
from waypost.abstraction.evidence import DECISIVE
from waypost.abstraction.memory import forward_backward as passes
from waypost.abstraction.memory.forward_backward import Chain, Shape
from waypost.arrays import Float32s, Float64s, Int64s
from waypost.run import Run

PSEUDOCOUNT = 0.01
"""Spread over each row of a block, so that EM can revive a transition that it has dropped."""
PERSISTENCES = 0.999, 0.5
"""After a split, the chance that a step stays among the same copies. Near 1, the copies start as a
bit that lasts the episode, so EM can tie a cue to an outcome long after it. At a half they can
count steps. A round that gains nothing passes the turn to the other."""
_EM_STEPS, _EM_WORK = (8, 40), 1_000_000
"""The steps of EM in a round, and steps × entries of the messages: small problems get more."""
_MAX_ROUNDS, _IDLE_ROUNDS = 16, 3
_LEVELLED = 0.02
"""A round is idle if it gains less than this share of the log-likelihood."""
_MAX_CELLS = 30_000_000  # Of the messages or the transitions, which doubling must stay within.


@dataclass(frozen=True)
class Episodes:
    """A block stands for one kind of step: a view, an action, the next view and the outcome."""

    chain: Chain
    sources: Int64s
    """Each block's first view."""
    actions: Int64s
    targets: Int64s
    action_count: int


@dataclass(frozen=True)
class ClonedHmm:
    episodes: Episodes
    clones: Int64s
    """How many states each view has."""
    counts: Float32s
    """The expected count of each entry of each block."""
    starts: Float32s
    """How often each state began an episode."""
    likelihood: float = -np.inf
    sparse: bool = True
    """Whether each count loses half a step, as in variational Bayes. That starves the rare states
    and transitions that only fit noise, but would also starve a split before it has taken."""

    @classmethod
    def memoryless(cls, episodes: Episodes) -> Self:
        chain = episodes.chain
        clones = np.ones(chain.views.max() + 1, np.int64)
        counts = np.bincount(chain.blocks[chain.blocks >= 0]).astype(np.float32)
        return cls(episodes, clones, counts, np.ones(len(clones), np.float32)).em_step()

    @property
    def state_count(self) -> int:
        return int(self.clones.sum())

    @cached_property
    def views(self) -> Int64s:
        """Each state's view."""
        return np.repeat(np.arange(len(self.clones)), self.clones)

    @cached_property
    def layout(self) -> "Layout":
        return Layout(self.episodes, self.clones)

    @cached_property
    def tries(self) -> Float64s:
        """states × actions."""
        size = self.state_count * self.episodes.action_count
        tries = np.bincount(self.layout.pairs, self.counts, size).astype(np.float64)
        return tries.reshape(self.state_count, -1)

    @cached_property
    def transitions(self) -> Float32s:
        layout = self.layout
        counts, floor = self.counts, PSEUDOCOUNT * layout.shares
        kept = counts * counts / (counts + 0.5) if self.sparse else counts
        totals = np.bincount(layout.pairs, counts + floor)[layout.pairs]
        return _f32((kept + floor) / totals)

    def messages(self) -> tuple[Float32s, Float32s, float]:
        chain, shape, transitions = self.episodes.chain, self.layout.shape, self.transitions
        starts = self.starts + np.float32(PSEUDOCOUNT)
        alphas, likelihood = passes.forward(chain, shape, transitions, starts)
        return (
            alphas,
            passes.backward(chain, shape, transitions[self.layout.transposed]),
            likelihood,
        )

    def em_step(self) -> Self:
        alphas, betas, likelihood = self.messages()
        counts, starts = passes.expected_counts(
            self.episodes.chain, self.layout.shape, self.transitions, alphas, betas
        )
        better = replace(self, counts=counts, starts=starts, likelihood=likelihood)
        vars(better)["layout"] = self.layout
        return better

    def split(self, persistence: float, rng: np.random.Generator) -> Self:
        """Two copies of each state, told apart by noise, where its view has room for them."""
        copies = np.where(2 * self.clones <= MAX_CLONES, 2, 1)
        layout = Layout(self.episodes, copies * self.clones)
        high, wide = (
            copies[ends][layout.blocks] for ends in (self.episodes.sources, self.episodes.targets)
        )
        parents = self.layout.entry(layout.blocks, layout.rows // high, layout.columns // wide)
        shares = np.where(layout.rows % 2 == layout.columns % 2, persistence, 1 - persistence)
        shares = np.where(high + wide == 4, shares, 1 / wide) / high
        counts = self.counts[parents] * shares * rng.uniform(0.1, 1.9, len(shares))
        starts = np.repeat(self.starts / copies[self.views], copies[self.views])
        clones = copies * self.clones
        return type(self)(self.episodes, clones, _f32(counts), _f32(starts), sparse=False)

    def merged(self) -> Self:
        """Merge pairs of clones where the Bayesian information criterion favours one state."""
        alphas, betas, _ = self.messages()
        first = self.layout.shape.states[self.views]
        losses = passes.merge_losses(
            self.episodes.chain, self.layout.shape, self.tries, alphas, betas
        )
        ranks = np.arange(self.state_count) - first
        one, rank = np.nonzero(np.arange(losses.shape[1]) < ranks[:, None])
        other, visits = first[one] + rank, self.tries.sum(1)
        saved = 1 + self._shared_transitions()[one, other] if len(one) else 0
        allowed = saved * np.log(visits[one] + visits[other] + 2) / 2
        ratio = (losses[one, rank] + losses[other, ranks[one]]) / allowed
        labels, touched = np.arange(self.state_count), np.zeros(self.state_count, bool)
        for pair in np.argsort(ratio)[: np.count_nonzero(ratio < 1)]:
            if not touched[one[pair]] and not touched[other[pair]]:
                labels[one[pair]] = other[pair]
                touched[[one[pair], other[pair]]] = True
        return self._relabelled(labels) if touched.any() else self

    def _shared_transitions(self) -> scipy.sparse.csr_array:
        """states × states: the parameters that merging two would save."""
        layout, taken = self.layout, np.flatnonzero(self.counts >= 0.5)
        blocks, sources, targets = (
            layout.blocks[taken],
            layout.sources[taken],
            layout.targets[taken],
        )
        # Two states share one if they lead to the same state, or are led to from the same.
        ahead, behind = (blocks * MAX_CLONES + at[taken] for at in (layout.columns, layout.rows))
        ends = np.append(ahead, -1 - behind)
        features = np.unique(ends, return_inverse=True)[1]
        has = scipy.sparse.csr_array(
            (np.ones(len(features)), (np.append(sources, targets), features)),
            (self.state_count, len(features)),
        )
        return has @ has.T

    def _relabelled(self, labels: Int64s) -> Self:
        kept, labels = np.unique(labels, return_inverse=True)
        clones = np.bincount(self.views[kept], minlength=len(self.clones))
        old, new = self.layout, Layout(self.episodes, clones)
        ranks = labels - new.shape.states[self.views]
        entries = new.entry(old.blocks, ranks[old.sources], ranks[old.targets])
        counts = np.bincount(entries, self.counts, len(new.blocks)).astype(np.float32)
        return type(self)(
            self.episodes, clones, counts, np.bincount(labels, self.starts).astype(np.float32)
        )


def grow(episodes: Episodes, rng: np.random.Generator, run: Run) -> ClonedHmm:
    """Split, fit and merge, starting from one state a view, until the fit stops improving."""
    best = ClonedHmm.memoryless(episodes)
    idle = turn = 0
    for _ in range(_MAX_ROUNDS):
        shape = best.layout.shape
        if max(2 * shape.messages[-1], 4 * shape.entries[-1]) > _MAX_CELLS:
            break
        hmm = best.split(PERSISTENCES[turn % 2], rng)
        steps = int(np.clip(_EM_WORK / shape.messages[-1], *_EM_STEPS))
        for done in range(steps):
            run.report("fitting", done, steps)
            hmm = hmm.em_step()
        hmm = replace(hmm, sparse=True)
        while (fewer := hmm.merged()) is not hmm:
            run.report("merging", 0, 1)
            hmm = fewer.em_step()
        hmm = hmm.em_step().em_step()
        gained = hmm.likelihood - best.likelihood > -_LEVELLED * best.likelihood + DECISIVE
        best = max(best, hmm, key=lambda fitted: fitted.likelihood)
        idle, turn = (0, turn) if gained else (idle + 1, turn + 1)
        if idle == _IDLE_ROUNDS:
            break
    return best


def _f32(array: NDArray[Any]) -> Float32s:
    return array.astype(np.float32)


class Layout:
    """What each entry of the flat array of blocks stands for."""

    def __init__(self, episodes: Episodes, clones: Int64s) -> None:
        heights, self._widths = clones[episodes.sources], clones[episodes.targets]
        sizes = clones, heights * self._widths, clones[episodes.chain.views]
        self.shape = Shape(*(np.append(0, size.cumsum()) for size in sizes))
        self.blocks = blocks = np.repeat(np.arange(len(heights)), sizes[1])
        within = np.arange(len(blocks)) - self.shape.entries[blocks]
        self.rows, self.columns = np.divmod(within, self._widths[blocks])
        self.sources = self.shape.states[episodes.sources][blocks] + self.rows
        self.targets = self.shape.states[episodes.targets][blocks] + self.columns
        self.pairs = self.sources * episodes.action_count + episodes.actions[blocks]
        self.transposed = self.entry(blocks, *np.divmod(within, heights[blocks])[::-1])
        self.shares = 1 / self._widths[blocks]

    def entry(self, blocks: Int64s, rows: Int64s, columns: Int64s) -> Int64s:
        return self.shape.entries[blocks] + rows * self._widths[blocks] + columns
