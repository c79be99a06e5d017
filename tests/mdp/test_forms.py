import gymnasium
import numpy as np
import pytest
from scipy import sparse

from waypost import Mdp
from waypost.errors import InvalidInput


def iterated(transitions, rewards, discount):
    """Plain value iteration on states × actions × states."""
    values = np.zeros(len(transitions))
    for _ in range(300):
        values = (rewards + discount * transitions @ values).max(1)
    return values


@pytest.mark.parametrize(("states", "actions"), [(5, 3), (4, 4), (1, 1)])
def test_every_form_is_the_same_mdp(states, actions):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(states), (states, actions))
    paid = rng.normal(size=chances.shape)
    by_pair = (chances * paid).sum(2)
    listed = [[sparse.csr_matrix(m) for m in array.swapaxes(0, 1)] for array in (chances, paid)]
    flat = chances.reshape(-1, states)
    for mdp in (
        Mdp.by_state(chances, paid),
        Mdp.by_state(chances.tolist(), sparse.csr_array(by_pair)),
        Mdp.by_action(chances.swapaxes(0, 1), paid.swapaxes(0, 1)),
        Mdp.by_action(*listed),
        Mdp.by_action(listed[0], by_pair),
        Mdp(flat, sparse.csr_array(paid.reshape(flat.shape))),
    ):
        assert mdp.solve(0.9).values == pytest.approx(iterated(chances, by_pair, 0.9), abs=1e-5)
    by_state = Mdp.by_state(chances, paid[:, 0, 0]).solve(0.9).values
    assert by_state == pytest.approx(iterated(chances, paid[:, :1, 0], 0.9), abs=1e-5)


def test_minus_infinity_takes_an_action_away():
    # Puterman's two states. QuantEcon fills the missing action's row with anything.
    chances = [[(0.5, 0.5), (0, 1)], [(0, 1), (0.5, 0.5)]]
    mdp = Mdp.by_state(chances, [[5, 10], [-1, -np.inf]])
    assert mdp.available.tolist() == [[True, True], [True, False]]
    assert mdp.solve(0.95).values == pytest.approx([-60 / 7, -20], abs=1e-5)


def test_a_terminal_states_reward_is_counted_or_refused():
    chain = [[[0, 1, 0], [0, 0, 1], [0, 0, 0]]]
    for discount, values in ((0.5, [1, 4, 10]), (1, [8, 9, 10])):
        assert Mdp.by_action(chain, [-1, -1, 10]).solve(discount).values == pytest.approx(values)
    with pytest.raises(InvalidInput, match=r"state 2.*terminal"):
        Mdp.by_action(chain, [[-1], [-1], [10]])


def test_a_wrong_form_names_the_right_constructor():
    chances, rewards = np.full((2, 3, 3), 1 / 3), np.zeros((3, 2))
    for given in (chances, list(map(sparse.csr_array, chances))):
        with pytest.raises(InvalidInput, match=r"Mdp\.by_action.*Mdp\.by_state"):
            Mdp(given, rewards)
    with pytest.raises(InvalidInput, match=r"use Mdp\.by_action"):
        Mdp.by_state(chances, rewards)
    with pytest.raises(InvalidInput, match=r"rewards of shape \(2, 3\) are states × actions"):
        Mdp.by_action(chances, rewards.T)


@pytest.mark.parametrize(
    ("name", "states", "best"),
    [("FrozenLake-v1", 16, 14 / 17), ("CliffWalking-v1", 48, -13), ("Taxi-v4", 501, 7.93)],
)
def test_gymnasiums_own_tables_give_the_known_returns(name, states, best):
    env = gymnasium.make(name)
    values, starts = (
        Mdp.from_gymnasium(env).solve(0.999999).values,
        env.unwrapped.initial_state_distrib,
    )
    assert len(values) == states
    assert values[: len(starts)] @ starts == pytest.approx(best, abs=2e-3)


def test_an_environment_without_a_table_is_refused():
    with pytest.raises(InvalidInput, match=r"unwrapped\.P"):
        Mdp.from_gymnasium(gymnasium.make("CartPole-v1"))
