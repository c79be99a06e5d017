"""Hidden states, their filter, and policies that act from it."""

import numpy as np
import pytest

import waypost
from testkit.memory_worlds import TMaze
from waypost.abstraction.estimators.history import with_history
from waypost.abstraction.memory.forward_backward import Chain
from waypost.abstraction.memory.hmm import ClonedHmm, Episodes, grow
from waypost.model import from_bytes
from waypost.run import Run
from waypost.snapshot import Snapshot
from waypost_client import ClientError
from waypost_client.tensors import to_inputs
from waypost_v1 import policy_pb2


@pytest.fixture(scope="module")
def maze():
    return from_bytes(waypost.train(TMaze, transitions=30_000).to_bytes())


def play(act, seed):
    env, observations, actions = TMaze(), [], []
    observation, done = env.reset(seed=seed)[0], False
    while not done:
        observations.append(observation)
        actions.append(act(observation))
        observation, reward, *ends, _ = env.step(actions[-1])
        done = any(ends)
    return reward, observations, actions


def episodes_of(successors, views, rng, count=60, length=50):
    """Random walks in a machine with certain moves, as the HMM takes them."""
    states, actions = np.zeros((count, length + 1), int), rng.integers(2, size=(count, length + 1))
    for step in range(length):
        states[:, step + 1] = successors[states[:, step], actions[:, step]]
    seen = views[states]
    kinds = np.stack([seen[:, :-1], actions[:, :-1], seen[:, 1:]], -1).reshape(-1, 3)
    kinds, blocks = np.unique(kinds, axis=0, return_inverse=True)
    blocks = np.pad(blocks.reshape(count, length), ((0, 0), (0, 1)), constant_values=-1)
    return Episodes(Chain(seen.ravel(), blocks.ravel(), actions.ravel()), *kinds.T.copy(), 2)


@pytest.mark.parametrize("seed", range(4))
def test_the_hmm_finds_the_hidden_states_of_a_ring_and_no_others(seed):
    rng, ring = np.random.default_rng(seed), np.arange(7)
    successors = np.stack([np.roll(ring, 1), np.roll(ring, -1)], 1)
    aliased = episodes_of(successors, np.array([0, 1, 1, 2, 1, 1, 1]), rng)
    hmm = grow(aliased, rng, Run())
    assert hmm.clones.tolist() == [1, 5, 1]
    assert hmm.likelihood > 0.05 * ClonedHmm.memoryless(aliased).likelihood
    assert grow(episodes_of(successors, ring, rng), rng, Run()).state_count == 7


def test_auto_turns_to_memory_and_the_policy_goes_to_read_the_sign(maze):
    assert (maze.report["estimator"], maze.report["passed"]) == ("memory", True)
    policy = maze.policy()
    for seed in range(10):
        policy.reset()
        reward, observations, _ = play(policy.act, seed)
        assert reward == 1 and min(observations) < TMaze.CORRIDOR


def test_a_fully_observed_world_gets_no_memory():
    model = waypost.train("FrozenLake-v1?is_slippery=false")
    policy = model.policy()
    policy.act(0)
    assert model.report["estimator"] == "exact" and not policy.memory.pack("")


def test_locate_tells_the_junctions_apart_given_the_episode(maze):
    junctions = {}
    for seed in range(10):
        _, observations, actions = play(maze.policy().act, seed)
        found = maze.locate(observations, actions[:-1])
        assert found.confidence[-1] > 0.99 > 0.7 > maze.locate(observations).confidence[-1]
        junctions.setdefault(min(observations), set()).add(found.states[-1])
    assert len(junctions[0]) == len(junctions[1]) == 1 and junctions[0] != junctions[1]
    for actions in ([0], [0, 9], [[0], [1]]):
        with pytest.raises(waypost.WaypostError, match="action"):
            maze.locate([2, 2, 2], actions)


def test_rows_of_a_batch_keep_their_own_pasts(maze):
    policy, walk = maze.policy(), play(maze.policy().act, 0)[1]
    for observation in walk:
        mirrored = 1 - observation if observation < TMaze.CORRIDOR else observation
        actions, _ = policy.predict(np.array([observation, mirrored]))
    assert actions.tolist() == [2 + min(walk), 3 - min(walk)]


def test_a_served_policy_carries_its_memory_and_never_across_versions(client, maze):
    client.import_model("sign", maze.to_bytes())
    policy = client.policy("sign")
    for seed in range(4):
        policy.reset()
        reward, observations, actions = play(policy.act, seed)
        assert reward == 1
    served = client.locate("sign", observations, actions)
    assert served.states.tolist() == maze.locate(observations, actions).states.tolist()

    def ask(memory):
        request = policy_pb2.ActRequest(model="sign", memory=memory)
        request.observation.CopyFrom(to_inputs(TMaze.CORRIDOR))
        return policy._ask(request)

    first = ask(b"")
    assert ask(first.memory).state != first.state
    client.import_model("sign", maze.to_bytes())
    assert ask(first.memory).state == first.state
    with pytest.raises(ClientError, match="memory"):
        ask(first.memory[:-1])


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(5))
def test_forged_memory_cannot_lead_the_filter_out_of_bounds(maze, seed):
    rng, policy = np.random.default_rng(seed), maze.policy()
    for _ in range(20):
        rows = rng.normal(size=(1, maze.estimator.memory_size + 1)) * 10.0 ** rng.integers(30)
        forged = Snapshot({"owner": ""}, {"estimator": rows.astype(np.float32)})
        policy.memory.unpack(forged.pack(), "")
        assert 0 <= policy.step(TMaze.CORRIDOR).state < maze.state_count


def test_a_history_starts_without_a_change():
    rows = with_history(np.array([[3.0], [5.0]]), np.array([[9.0], [3.0]]), np.array([-1, 2]))
    assert rows.tolist() == [[3, 0, 0], [5, 2, 2]]
