"""What to learn, and the schedule that the learner follows."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

Addition = Literal[
    "novelty", "all_options", "start", "gate", "schedule", "regions", "last_move", "default_policy"
]
ADDITIONS: frozenset[Addition] = frozenset(get_args(Addition))

_CONFIDENT = 0.75
_PAPER_BATCH, _PAPER_WARMUP = 32, 8_000
_WARMUP_UPDATES, _WINDOW_UPDATES = 250, 100
_LEARNING_RATE = 3e-3
_DISTINCT_BITS = 0.5
_GAIN_BITS = 0.01
_PLATEAUS = 4


@dataclass(frozen=True)
class Recipe:
    options: int
    horizon: int
    beta: float
    entropy: float
    additions: frozenset[Addition]
    """Without any, this is the paper's recipe."""
    episodes: int
    """The most to train on."""
    cheap_steps: bool = True
    """Whether the world is a table, where a large batch costs little more than a small one."""

    @property
    def batch(self) -> int:
        """About how many episodes make one update."""
        if "schedule" not in self.additions:
            return max(_PAPER_BATCH, 2 * self.options)
        return max(512, 8 * self.options) if self.cheap_steps else max(64, 4 * self.options)

    @property
    def novelty(self) -> float:
        """The weight of our bonus, -log p(final state), which pays for going where no option goes.

        Two options part without it, and it would only bend the line between them.
        """
        return min(math.log2(self.options / 2) / 2, 2.0) if "novelty" in self.additions else 0.0

    def entropy_at(self, bits: float) -> float:
        """We hold the bonus back until the options part. In a tiny room it keeps them alike."""
        return self.entropy * (
            min(max(bits / _DISTINCT_BITS, 0.0), 1.0) if "schedule" in self.additions else 1
        )

    @property
    def warmup(self) -> int:
        """The episodes played with β = 0, and then again while β grows."""
        usual = _WARMUP_UPDATES * self.batch if "schedule" in self.additions else _PAPER_WARMUP
        return max(min(usual, self.episodes // 3), 1)

    @property
    def window(self) -> int:
        """The episodes over which empowerment is averaged, to see whether it still rises."""
        return _WINDOW_UPDATES * self.batch if "schedule" in self.additions else _PAPER_WARMUP


@dataclass(frozen=True)
class Progress:
    """How far a run has come. It is all numbers, so that a checkpoint can hold it as JSON."""

    options: int
    episodes: int = 0
    window_episodes: int = 0
    window_bits: float = 0.0
    best_bits: float = -1.0
    plateaus: int = 0
    """The windows, since β reached its full strength, in which empowerment did not rise."""

    @classmethod
    def start(cls, recipe: Recipe) -> Self:
        # The novelty bonus does the curriculum's job, and does it best with every option in play.
        return cls(recipe.options if "all_options" in recipe.additions else min(2, recipe.options))

    def ramp(self, recipe: Recipe) -> float:
        """0 through the warm-up, then rising to 1: β's share of its full strength."""
        return min(max(self.episodes / recipe.warmup - 1, 0.0), 1.0)

    def learning_rate(self, recipe: Recipe) -> float:
        return _LEARNING_RATE * (0.5**self.plateaus if "schedule" in recipe.additions else 1)

    @property
    def saturated(self) -> bool:
        return self.plateaus >= _PLATEAUS

    def finished(self, recipe: Recipe) -> bool:
        return self.saturated or self.episodes >= recipe.episodes

    def expected(self, recipe: Recipe) -> int:
        """The episodes in all, if empowerment rises no further."""
        window_start = max(self.episodes - self.window_episodes, 2 * recipe.warmup)
        end = window_start + (_PLATEAUS - self.plateaus) * recipe.window
        return max(min(end, recipe.episodes), self.episodes)

    def after(self, recipe: Recipe, episodes: int, bits: float, confidence: float) -> Self:
        """After a batch with this empowerment, and this mean of q(Ω | s_f)."""
        later = replace(self, episodes=self.episodes + episodes)
        if confidence > _CONFIDENT and self.options < recipe.options:
            options = min(int(1.5 * self.options + 1), recipe.options)
            return replace(later, options=options, best_bits=-1.0, plateaus=0)
        if self.ramp(recipe) < 1:
            return later
        played, total = self.window_episodes + episodes, self.window_bits + bits * episodes
        if played < recipe.window:
            return replace(later, window_episodes=played, window_bits=total)
        mean = total / played
        return replace(
            later,
            window_episodes=0,
            window_bits=0.0,
            best_bits=max(mean, self.best_bits),
            plateaus=self.plateaus + (mean < self.best_bits + _GAIN_BITS),
        )
