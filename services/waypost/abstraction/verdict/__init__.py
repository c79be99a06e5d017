"""The verdict: a model is good if its plans work, in episodes that it did not learn from."""

from dataclasses import dataclass
from typing import Any

from waypost.abstraction.learned import Candidate


@dataclass(frozen=True)
class Verdict:
    learned: Candidate
    kind: str
    """The policy that played best."""
    played: dict[str, Any]
    """What play measured, for the report."""
    summary: list[str]
    problems: list[str]
    share: float
    """Of the goals, or of the gain that seems attainable."""
    final: bool
    """Whether a costlier estimator has nothing to add."""
