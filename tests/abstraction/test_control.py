from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import waypost
from waypost.abstraction.control.learning import unsuited
from waypost.abstraction.control.states import find_states
from waypost.abstraction.counts import Counts
from waypost.abstraction.encoder import Encoder
from waypost.abstraction.goals import goal_values
from waypost.abstraction.learned import Learned
from waypost.abstraction.network import Network
from waypost.abstraction.report import judge, problems_of
from waypost.experience.observations import ObservationSpec, Part
from waypost.experience.transitions import Transitions
from waypost.methods import prepare
from waypost.methods.opening import open_world
from waypost.run import Run
from waypost.snapshot import Snapshot

RING = 12


def ring_walk(rng, length=20_000, failure=0.1):
    """One long walk left and right around a ring, and the true state of each frame."""
    actions = rng.integers(2, size=length)
    moves = (2 * actions - 1) * (rng.random(length) >= failure)
    states = np.append(0, moves.cumsum()) % RING
    layout = ObservationSpec((Part("", (), "float32", RING),))
    quiet = np.zeros((length, 1), np.float32), np.zeros(length, bool)
    frames = {"": states.astype(np.float32)}
    return Transitions(layout, 2, frames, np.arange(length), actions, *quiet), states


@pytest.mark.parametrize("norm", [False, True])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((64, 64), "u1"), ((21, 37, 3), "u1"), ((10, 10, 4), "?"), ((30, 2), "f4"), ((5,), "f8")],
)
def test_the_frozen_encoder_is_the_network(shape, dtype, norm):
    rng = np.random.default_rng(0)
    layout = ObservationSpec((Part.of("a", shape, np.dtype(dtype)), Part("b", (), "float32", 5)))
    batch = layout.batch({"a": rng.integers(2, size=(130, *shape)), "b": rng.integers(5, size=130)})
    torch.manual_seed(0)
    network = Network(layout, 8, 32, norm)
    network.standardise(batch)
    encoder = Encoder.from_snapshot(Snapshot.unpack(network.freeze().snapshot().pack()))
    np.testing.assert_allclose(encoder.encode(batch), network(batch).detach(), atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_outliers_and_a_split_state_are_merged_by_behaviour(seed):
    rng = np.random.default_rng(seed)
    steps, truth = ring_walk(rng)
    z = np.eye(RING, dtype=np.float32)[truth] + rng.normal(0, 0.01, (len(truth), RING))
    z[(truth == 3) & (rng.random(len(z)) < 0.4), 3] += 2  # Far off, but behaving the same.
    hidden = rng.random(len(z)) < 0.002
    z[hidden] += rng.normal(0, 0.3, (hidden.sum(), RING))
    centres, states, found = find_states(z.astype(np.float32), steps, 0.25, Run())
    assert len(centres) > 3 * RING
    assert states.max() + 1 == RING
    assert len(set(zip(found[~hidden], truth[~hidden], strict=True))) == RING


@pytest.mark.parametrize(("mirrors", "expected"), [(False, RING), (True, 2 * RING)])
def test_near_twins_are_merged_unless_the_actions_tell_them_apart(mirrors, expected):
    steps, truth = ring_walk(np.random.default_rng(0), failure=0)
    lit = np.arange(len(truth)) // 500 % 2
    if mirrors:  # The light is no nuisance, as it swaps left and right.
        steps = replace(steps, actions=steps.actions ^ lit[:-1])
    z = np.column_stack([np.eye(RING)[truth], 0.45 * lit]).astype(np.float32)
    within_spells = steps.select(lit[1:] == lit[:-1])
    assert find_states(z, within_spells, 0.25, Run())[1].max() + 1 == expected


def test_near_states_that_lead_to_different_places_stay_apart():
    steps, truth = ring_walk(np.random.default_rng(0))
    places = np.eye(RING, dtype=np.float32)
    places[6] = places[0] + 0.45 * places[6]
    assert find_states(places[truth], steps, 0.25, Run())[1].max() + 1 == RING


def test_twins_in_two_lights_are_merged_though_each_light_foretells_itself():
    steps, truth = ring_walk(np.random.default_rng(0), failure=0)
    lit = np.arange(len(truth)) // 500 % 2
    z = np.column_stack([np.eye(RING)[truth], np.where(truth == 0, 0.9, 0.45) * lit])
    within_spells = steps.select(lit[1:] == lit[:-1])
    assert find_states(z.astype(np.float32), within_spells, 0.25, Run())[1].max() + 1 <= RING + 1


def test_a_rare_outcome_that_behaves_differently_stays_a_state():
    rng = np.random.default_rng(0)
    steps, truth = ring_walk(rng)
    # Now and then a trapdoor opens under state 0, and the next step comes up at state 6.
    for frame, action in enumerate(steps.actions, 1):
        falls = truth[frame - 1] == 0 and rng.random() < 0.01
        walked = (truth[frame - 1] + 2 * action - 1) % RING
        truth[frame] = RING if falls else 6 if truth[frame - 1] == RING else walked
    _, states, _ = find_states(np.eye(RING + 1, dtype=np.float32)[truth], steps, 0.25, Run())
    assert states.max() + 1 == RING + 1


@pytest.mark.parametrize("fault", ["none", "collapsed", "blind", "shattered", "unknown", "vague"])
def test_the_report_fails_a_broken_model(fault):
    rng = np.random.default_rng(0)
    steps, truth = ring_walk(rng)
    states = {
        "collapsed": truth * 0,
        "blind": np.arange(len(truth)) % 5,
        "shattered": truth * 200 + rng.integers(200, size=len(truth)),
    }.get(fault, truth)
    train, held_out = steps.split()
    unknown = np.full(len(states), fault == "unknown")
    confidence = np.full(len(states), 0.6 if fault == "vague" else 1.0)
    figures = judge(
        Counts.of(states, train, states.max() + 1), held_out, states, confidence, unknown
    )
    problems = " ".join(problems_of(figures, "encoded"))
    if fault == "none":
        assert not problems
        assert figures["next_state_accuracy"] == pytest.approx(0.9, abs=0.03)
    else:
        assert ("collapsed" if fault in ("collapsed", "blind") else "shattered") in problems


def test_states_that_cannot_earn_the_rewards_are_unsuited():
    rng = np.random.default_rng(0)
    steps, truth = ring_walk(rng)
    paying = replace(steps, rewards=(truth[1:, None] == 3).astype(np.float32))

    def verdict(steps, states, fit=1.0):
        count = states.max() + 1
        angles = 2 * np.pi * np.arange(count) / count
        centres = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        estimator = SimpleNamespace(centres=centres, centre_states=np.arange(count))
        figures = {"reward_explained_in_training": fit}
        counts = Counts.of(states, steps, count)
        return unsuited(Learned("encoded", estimator, counts, 0.9, figures=figures))

    assert not verdict(paying, truth)
    assert verdict(paying, np.arange(len(truth)))  # Too many states.
    assert verdict(paying, np.arange(len(truth)) % 5)  # It moves by itself.
    assert verdict(paying, truth, fit=0.1)
    # Episodes of three steps, whose states hold the time as well as the place.
    moves = 2 * steps.actions[: 3 * 5000].reshape(-1, 3) - 1
    places = 3 + np.pad(moves.cumsum(1), ((0, 0), (1, 0)))
    before = np.arange(places.size).reshape(places.shape)[:, :3].ravel()
    opening = replace(paying.select(slice(moves.size)), before=before)
    assert not verdict(opening, places.ravel())
    assert verdict(opening, (4 * places + np.arange(4)).ravel())


def test_auto_keeps_what_no_action_changes_if_the_rewards_depend_on_it(tmp_path):
    rng = np.random.default_rng(0)
    clock, actions = np.arange(2001) % 7, rng.integers(2, size=2000)
    np.savez(
        tmp_path / "clock.npz",
        observations=clock[:-1],
        next_observations=clock[1:],
        actions=actions,
        rewards=actions == clock[:-1] % 2,
        terminations=np.zeros(2000),
    )
    model = waypost.train(tmp_path / "clock.npz", updates=100, teacher_steps=30_000, discount=0.5)
    assert model.report["estimator"] == "exact"
    assert [model.policy().act(time) for time in range(7)] == [0, 1, 0, 1, 0, 1, 0]


def counts_of(*entries):
    """From (state, action, next state, ended, times)."""
    rows = np.repeat(np.array(entries)[:, :4], [entry[4] for entry in entries], axis=0)
    states, actions, next_states, ended = rows.T
    return Counts.tally(states, actions, np.zeros((len(rows), 1)), next_states, ended > 0, (4, 2))


def test_counts_add_up_to_the_count_of_all_steps():
    steps, truth = ring_walk(np.random.default_rng(0), 500)
    steps = replace(steps, rewards=np.arange(500, dtype=np.float32)[:, None])
    early, late = steps.select(slice(3)), steps.select(slice(3, None))
    added = Counts.of(truth, early, truth[:4].max() + 1) + Counts.of(truth, late, RING)
    for name, array in Counts.of(truth, steps, RING).arrays().items():
        np.testing.assert_allclose(added.arrays()[name], array, rtol=1e-6)


def test_control_honours_max_states(corridor):
    model = waypost.train(corridor, keep="control", transitions=400, updates=30, max_states=2)
    assert model.state_count == 2 < model.report["states_before_merging"]


def test_goal_values_are_expected_steps_over_seen_transitions():
    counts = counts_of(
        (0, 0, 1, 0, 10**4), (1, 0, 1, 0, 10**4), (1, 0, 2, 0, 10**4), (3, 0, 3, 0, 1)
    )
    values = goal_values(counts, np.array([2]))
    np.testing.assert_allclose(values[:2, 0], [-3, -2], atol=0.01)
    assert np.isneginf(values[:, 1]).all() and np.isneginf(values[3]).all()


@pytest.mark.parametrize(
    "short_cut",
    [
        [(0, 1, 2, 0, 90), (0, 1, 3, 1, 10)],  # It may end the episode,
        [(0, 1, 2, 0, 90), (0, 1, 3, 0, 10)],  # or lead to a dead end,
        [(0, 1, 2, 0, 1), (0, 1, 0, 0, 2)],  # or may be one misread picture.
    ],
)
def test_a_doubtful_short_cut_is_not_taken(short_cut):
    counts = counts_of((0, 0, 1, 0, 1), (1, 0, 2, 0, 1), *short_cut)
    assert goal_values(counts, np.array([2]))[0].argmax() == 0


def test_no_route_passes_through_a_termination():
    counts = counts_of((0, 0, 1, 1, 5), (1, 0, 2, 0, 5))
    assert np.isneginf(goal_values(counts, np.array([2]))[0]).all()
    assert np.isfinite(goal_values(counts, np.array([1]))[0, 0])


class Interrupted(Run):
    """Saves a checkpoint at the 20th offer, and stops."""

    saved, offers = None, 0

    def checkpoint(self, snapshot):
        self.offers += 1
        if self.offers == 20:
            self.saved = Snapshot.unpack(snapshot().pack())
            raise InterruptedError

    def resume(self):
        return self.saved


def test_a_resumed_run_gives_the_same_model(corridor):
    settings = {"keep": "control", "transitions": 400, "updates": 30}
    training, run = prepare(open_world(corridor), None, 3, settings), Interrupted()
    with pytest.raises(InterruptedError):
        training.run(run)
    assert training.run(run).to_bytes() == training.run(Run()).to_bytes()
    assert run.offers == 30


def test_a_shuffled_log_of_categories_is_learned(tmp_path):
    rng = np.random.default_rng(0)
    steps, truth = ring_walk(rng, 3000)
    rows = rng.permutation(len(steps))
    np.savez(
        tmp_path / "ring.npz",
        observations=truth[rows],
        next_observations=truth[rows + 1],
        actions=steps.actions[rows],
        rewards=np.zeros(len(rows)),
        terminations=np.zeros(len(rows)),
    )
    model = waypost.train(tmp_path / "ring.npz", updates=300)
    assert model.report["passed"] and model.state_count == RING
    assert [model.policy(goal=[5]).act(state) for state in (2, 8)] == [1, 0]
