import numpy as np
import pytest

from waypost.experience.rollout import collect
from waypost.experience.simulator import Simulator
from waypost.run import Run
from waypost_client import ClientError


def test_an_uploaded_log_becomes_a_served_policy(client, corridor, tmp_path):
    steps = collect(Simulator.from_env(corridor), 4000, 0, Run())
    images = steps.frames[""][..., 0]
    np.savez(
        tmp_path / "corridor.npz",
        observations=images[steps.before],
        next_observations=images[steps.after],
        actions=steps.actions,
        rewards=steps.rewards,
        terminations=steps.terminations,
    )
    client.train(tmp_path / "corridor.npz", name="learned-corridor", updates=500).wait()

    pictures = [corridor.reset(seed=cell, options={"cell": cell})[0] for cell in range(6)]
    states = client.abstract_states("learned-corridor", pictures)
    assert sorted(states) == list(range(6))
    assert client.scores("learned-corridor", pictures).shape == (6,)
    policy = client.policy("learned-corridor", goal=pictures[4:5], strict=True)
    assert list(policy.step(pictures[1], route=True).route) == list(states[1:5])
    observation, _ = corridor.reset(options={"cell": 0})
    for _ in range(6):
        observation, *_ = corridor.step(policy.act(observation))
    assert corridor.cell == 4
    with pytest.raises(ClientError) as caught:
        policy.act(np.zeros((10, 30), np.uint8))
    assert caught.value.reason == "UNKNOWN_OBSERVATION"
