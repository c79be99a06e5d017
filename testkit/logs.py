"""Logs of Gymnasium's worlds, by policies of known skill."""

import gymnasium
import numpy as np

import waypost


def _solved(name):
    policy = waypost.Mdp.from_gymnasium(gymnasium.make(name)).solve(0.999).policy
    return lambda state: int(policy[state])


def _balancing(state):
    return int(np.dot(state, [0.05, 0.3, 3, 1]) > 0)


def _swinging(state):
    """Push with the motion. From rest, set off towards the far side of the valley."""
    position, speed = state
    return 2 * int(speed > 0 if speed else position < -0.49)


def expert(name):
    return {"CartPole-v1": _balancing, "MountainCar-v0": _swinging}.get(name) or _solved(name)


def record(name, policy, random_share, steps, seed=0):
    """D4RL's fields, and the return of each finished episode."""
    env, rng = gymnasium.make(name, disable_env_checker=True), np.random.default_rng(seed)
    rows, returns, total = [], [], 0.0
    observation, _ = env.reset(seed=10**6 + seed)
    for chance, other in zip(
        rng.random(steps), rng.integers(env.action_space.n, size=steps), strict=True
    ):
        action = int(other) if chance < random_share else policy(observation)
        following, reward, terminated, truncated, _ = env.step(action)
        rows.append((observation, action, reward, following, terminated, truncated))
        observation, total = following, total + reward
        if terminated or truncated:
            returns.append(total)
            observation, total = env.reset()[0], 0.0
    names = ("observations", "actions", "rewards", "next_observations", "terminals", "timeouts")
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True)), np.array(returns)
