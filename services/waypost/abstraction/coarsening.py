"""Fewer states: without loss where states behave alike, and with some to meet `max_states`."""

from dataclasses import replace

import numpy as np

from waypost.abstraction.clustering import kmeans_plus_plus, lloyd, means_by
from waypost.abstraction.learned import Learned
from waypost.abstraction.policy import Choices
from waypost.abstraction.readout import describe, scales_of
from waypost.arrays import Int64s
from waypost.nearest import Centres
from waypost.run import Run


def regrouped(learned: Learned, groups: Int64s) -> Learned:
    """Rename state s `groups[s]`. A group's plan is the mean of its members' plans."""
    if groups.max() + 1 == len(groups):
        return learned
    return replace(
        learned,
        estimator=learned.estimator.regrouped(groups),
        counts=learned.counts.regrouped(groups),
        q_values=None if learned.q_values is None else means_by(groups, learned.q_values),
        figures={"states_before_merging": len(groups)} | learned.figures,
    )


def at_most(learned: Learned, count: int, by_plan: bool, run: Run) -> Learned:
    """Cluster the states by their Q-values if `by_plan`, and otherwise by their centres."""
    if by_plan and learned.q_values is not None:
        values = learned.q_values.max(1, keepdims=True)
        finite = np.maximum(values, values[values > -np.inf].min())
        q_values = (finite + Choices.of(learned.q_values).advantages)[:, None]
        learned = replace(learned, q_values=q_values[:, 0])
        points = describe(q_values, scales_of(q_values))
    else:
        points = means_by(learned.estimator.centre_states, learned.estimator.centres)
    centres = lloyd(kmeans_plus_plus(points, count, np.random.default_rng(0), run), points, run)
    return regrouped(
        learned, np.unique(Centres(centres).nearest(points)[0], return_inverse=True)[1]
    )
