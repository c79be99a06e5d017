import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import waypost
from testkit.column_world import MixturePrior, column_teacher, squeezed
from waypost.abstraction.counts import Counts
from waypost.abstraction.lower_bound import cautious_values
from waypost.abstraction.readout import describe, scales_of
from waypost.abstraction.values.bottleneck import Prior
from waypost.abstraction.values.merging import merge
from waypost.errors import Damaged
from waypost.model import from_bytes
from waypost.snapshot import Snapshot


def counted(steps, shape):
    """`steps` has rows of (times, state, action, reward, next state, ended)."""
    rows = np.array(steps, float)
    states, actions, rewards, following, ended = np.repeat(rows[:, 1:], rows[:, 0].astype(int), 0).T
    states, actions, following = (column.astype(int) for column in (states, actions, following))
    return Counts.tally(states, actions, rewards[:, None], following, ended > 0, shape)


def test_column_world_has_one_state_for_each_column(column_model, cells):
    states = column_model.abstract_states(cells).reshape(30, 3)
    assert column_model.report["states_before_merging"] > column_model.state_count == 3
    assert (states == states[0]).all()
    assert len(set(states[0])) == 3
    # Always heading right is the best there is, so no model can show a gain over it.
    assert column_model.report["played"]["baseline_policy"] == "always action 3"
    assert [problem[:7] for problem in column_model.report["problems"]] == ["no gain"]


@pytest.mark.parametrize("kind", ["vi", "mean_q"])
def test_a_stored_model_heads_right(column_model, cells, kind, tmp_path):
    column_model.save(tmp_path / "column.waypost")
    policy = waypost.load(tmp_path / "column.waypost").policy(kind=kind)
    actions = np.array([policy.step(cell).action for cell in cells]).reshape(30, 3)
    assert (actions[:, :2] == 3).all()
    assert (actions[:, 2] != 2).all()


def test_a_readout_that_does_not_fit_is_a_damaged_file(column_model):
    stored = Snapshot.unpack(column_model.to_bytes())
    names = [name for name in stored.arrays if "/readout/" in name]
    assert len(names) == 3
    for name in names:
        longer = np.concatenate([stored.arrays[name]] * 3)
        without = {key: array for key, array in stored.arrays.items() if key != name}
        for changed in (without, without | {name: longer}):
            with pytest.raises(Damaged):
                from_bytes(Snapshot(stored.meta, changed).pack())


@given(arrays(np.float32, (12, 1, 3), elements=st.floats(-1e6, 1e6, width=32)))
def test_points_with_different_best_actions_are_described_far_apart(q_values):
    described = describe(q_values, scales_of(q_values))
    best = q_values[:, 0].argmax(1)
    distances = np.linalg.norm(described[:, None] - described, axis=2)
    assert np.isfinite(described).all()
    assert (distances[best[:, None] != best] >= 1.4).all()


def test_beta_squeezes_the_row_out_of_z_and_the_hmm_explains_the_next_z():
    taught = column_teacher(0, steps=100_000)
    runs = (1e-3, Prior), (1e-12, Prior), (1e-3, MixturePrior)
    whole, no_beta, no_hmm = (squeezed(taught, beta, prior, updates=400) for beta, prior in runs)
    assert whole["row_share"] < 0.8 * no_beta["row_share"]
    assert whole["divergence_bits"] < no_beta["divergence_bits"] / 3
    assert whole["divergence_bits"] < no_hmm["divergence_bits"] - 0.5


def test_the_papers_objective_finds_the_three_columns(cells):
    settings = {"teacher_steps": 300_000, "transitions": 10_000, "updates": 400, "max_states": 30}
    model = waypost.train("Waypost/ColumnWorld-v0", estimator="bottleneck", **settings)
    states = from_bytes(model.to_bytes()).abstract_states(cells).reshape(30, 3)
    assert (states == states[0]).all() and len(set(states[0])) == model.state_count == 3
    assert model.report["played"]["return"] == model.report["played"]["teacher"]


def test_merging_needs_both_the_values_and_the_transitions_to_agree():
    # States 0, 1 and 2 have one value, but 2 gets it by another way. State 3 ends the episode.
    steps = [(50, state, 0, 0, 3, 0) for state in (0, 1)] + [(50, 2, 0, 0.5, 2, 1)]
    steps += [(50, 3, 0, 1, 3, 1)] + [(50, state, 1, 0, state, 1) for state in range(4)]
    mean_q = np.array([[0.5, 0], [0.501, 0], [0.5, 0], [1, 0]], np.float32)[:, None]
    merged = merge(mean_q, counted(steps, (4, 2)), np.array([0.25]), 0.5)
    assert merged[0] == merged[1]
    assert len({merged[0], merged[2], merged[3]}) == 3


@pytest.mark.parametrize(("lucky_tries", "action"), [(2, 0), (2000, 1)])
def test_a_better_action_wins_only_once_it_has_been_tried_enough(lucky_tries, action):
    # From state 0, action 0 reaches the paying state 1 in 70% of tries, and action 1 in all so far.
    steps = [(700, 0, 0, 0, 1, 0), (300, 0, 0, 0, 0, 1), (lucky_tries, 0, 1, 0, 1, 0)]
    counts = counted([*steps, (500, 1, 0, 1, 1, 1)], (2, 2))
    assert cautious_values(counts, counts.rewards[..., 0], 0.9)[0].argmax() == action


def test_where_nothing_is_left_to_chance_the_values_are_exact():
    counts = counted([(90, 0, 0, 0, 0, 0), (1, 0, 1, 0, 1, 0), (5, 1, 0, 1, 0, 1)], (2, 2))
    found = cautious_values(counts, counts.rewards[..., 0], 0.9)
    assert found == pytest.approx(np.array([[0.81, 0.9], [1, -np.inf]]), abs=1e-4)
