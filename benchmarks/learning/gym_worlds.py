"""Gymnasium's and MiniGrid's worlds, and variants: rescaled, noisy, or short of a sensor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.wrappers import AddRenderObservation, TransformObservation, TransformReward

from waypost.experience.simulator import Simulator


@dataclass(frozen=True)
class World:
    make: Callable
    good: float
    """A return that counts as solving it."""
    best: float
    trivial: float
    """The return of random actions or of one action repeated, whichever is better."""
    half_zoo: int | None = None
    """Half the steps that the RL Baselines3 Zoo takes."""


def named(env_id, **keywords):
    return partial(gymnasium.make, env_id, **keywords)


def doorkey():
    from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper

    return ImgObsWrapper(RGBImgObsWrapper(gymnasium.make("MiniGrid-DoorKey-6x6-v0")))


def lake_pixels():
    return AddRenderObservation(gymnasium.make("FrozenLake-v1", render_mode="rgb_array"))


WORLDS = {
    "Taxi": World(named("Taxi-v4"), 7.8, 7.93, -200),
    "FrozenLake8x8": World(named("FrozenLake8x8-v1"), 0.85, 0.913, 0.33),
    "CliffWalking": World(named("CliffWalking-v1", max_episode_steps=200), -13, -13, -200),
    "Blackjack": World(named("Blackjack-v1"), -0.05, -0.043, -0.183),
    "CartPole": World(named("CartPole-v1"), 495, 500, 22, 25_000),
    "MountainCar": World(named("MountainCar-v0"), -103, -97, -200, 60_000),
    "Acrobot": World(named("Acrobot-v1"), -80, -69, -499, 50_000),
    "Pendulum": World(named("Pendulum-v1"), -160, -145, -1200, 10_000),
    "LunarLander": World(named("LunarLander-v3"), 200, 270, -130),
    "DoorKey-pixels": World(doorkey, 0.96, 0.97, 0.1),
    "FrozenLake-pixels": World(lake_pixels, 0.70, 0.744, 0.05),
}


def numbers(env):
    """The same world, seen as a vector. Taxi's one number becomes its four factors."""
    decode = getattr(env.unwrapped, "decode", lambda observation: observation)
    if hasattr(env.unwrapped, "ncol") or hasattr(env.unwrapped, "start_state_index"):
        decode = partial(_row_and_column, getattr(env.unwrapped, "ncol", 12))
    return _seen_as(env, lambda observation: np.array(list(decode(observation)), np.float32))


def _row_and_column(width, cell):
    return divmod(cell, width)


def _seen_as(env, change):
    shape = change(env.reset(seed=0)[0]).shape
    return TransformObservation(env, change, Box(-np.inf, np.inf, shape))


def without(sensor, make):
    return _seen_as(numbers(make()), lambda observation: np.delete(observation, sensor))


def disguised(make):
    """Each sensor in other units, three more that are pure noise, and rewards in hundredths."""
    env = numbers(make())

    def change(observation):
        scaled = (observation + 3) * 10.0 ** (np.arange(len(observation)) % 5 - 2)
        return np.append(scaled, noise.normal(size=3)).astype(np.float32)

    noise = np.random.default_rng(0)
    return TransformReward(_seen_as(env, change), lambda reward: reward / 100)


def exact_return(env, act):
    """The expected return, where the world's rules are known; otherwise None."""
    if env.spec.id == "Blackjack-v1":
        return _blackjack(act)
    rules = getattr(env.unwrapped, "P", None)
    if rules is None or not isinstance(env.observation_space, gymnasium.spaces.Discrete):
        return None
    moves, rewards = np.zeros((len(rules), len(rules))), np.zeros(len(rules))
    for state, outcomes in rules.items():
        for chance, following, reward, ended in outcomes[act(state)]:
            moves[state, following] += chance * (not ended)
            rewards[state] += chance * reward
    values = np.zeros(len(rules))
    for _ in range(Simulator.from_env(env).max_episode_steps):
        values = rewards + moves @ values
    return float(env.unwrapped.initial_state_distrib @ values)


def _blackjack(act):
    """By Sutton and Barto's rules, with an infinite deck: a natural beats any other 21."""
    cards = [*range(1, 11), 10, 10, 10]

    def total(hard, ace):
        return hard + 10 * (ace and hard <= 11)

    @cache
    def against_dealer(score, hard, ace):
        if (own := total(hard, ace)) >= 17:
            return 1 if own > 21 else np.sign(score - own)
        return np.mean([against_dealer(score, hard + card, ace or card == 1) for card in cards])

    @cache
    def value(hard, ace, shown, first):
        if (score := total(hard, ace)) > 21:
            return -1
        if act((score, shown, int(score != hard))):
            return np.mean([value(hard + card, ace or card == 1, shown, False) for card in cards])
        if first and score == 21:
            return np.mean([sorted((shown, card)) != [1, 10] for card in cards])
        return np.mean([against_dealer(score, shown + c, 1 in (shown, c)) for c in cards])

    deals = ((a + b, 1 in (a, b), shown, True) for a in cards for b in cards for shown in cards)
    return float(np.mean([value(*deal) for deal in deals]))
