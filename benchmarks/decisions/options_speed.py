"""Environment steps a CPU second while training: options against Stable-Baselines3's A2C.

Both run on one thread in the same MiniGrid worlds. Options' time includes listing the states and
measuring the result, whose steps are not counted. Needs `pip install stable-baselines3`.
"""

import gymnasium
import torch
from minigrid.wrappers import ImgObsWrapper
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env

import waypost
from benchmarks.common import cpu_timed, print_table

WORLDS = ("MiniGrid-Empty-8x8-v0", "MiniGrid-FourRooms-v0", "MiniGrid-DoorKey-8x8-v0")
PEER_STEPS, EPISODES = 12_800, 400_000


def peer_speed(env_id, envs):
    """With its default dense network, which is faster than a convolution."""
    vector = make_vec_env(lambda: ImgObsWrapper(gymnasium.make(env_id)), envs, seed=0)
    peer = A2C("MlpPolicy", vector, seed=0, device="cpu").learn(5 * envs)
    _, seconds = cpu_timed(lambda: peer.learn(PEER_STEPS, reset_num_timesteps=False))
    return PEER_STEPS / seconds


def row(env_id):
    peer = max(peer_speed(env_id, envs) for envs in (16, 64))
    model, seconds = cpu_timed(lambda: waypost.train(env_id, "options", episodes=EPISODES))
    report = model.report
    ours = report["steps"] / seconds
    bits = f"{report['empowerment_bits']:.2f} of {report['empowerment_ceiling_bits']:.2f}"
    return env_id, f"{peer:,.0f}", f"{ours:,.0f}", f"{ours / peer:.0f}", bits


def main():
    torch.set_num_threads(1)
    waypost.train(WORLDS[0], "options", episodes=1)  # Loads what is imported or compiled late.
    print_table(["World", "SB3 A2C", "options", "Ratio", "Bits"], map(row, WORLDS))


if __name__ == "__main__":
    main()
