"""With default settings, reach a goal shown in one picture, in each image world.

python -m benchmarks.learning.picture_goals [WORLD...] [--seed N]
"""

import argparse
import warnings

import waypost
from benchmarks.common import cpu_timed, output, print_table
from benchmarks.learning import fresh_worlds, hard_worlds, image_worlds

WORLDS = fresh_worlds.WORLDS | image_worlds.WORLDS | hard_worlds.WORLDS
EPISODES = 500


def reached(model, env, seed):
    """The goal's picture comes from another episode, with its own lighting and noise."""
    picture, goal = env.reset(seed=10**6 + 2 * seed)
    policy = model.policy(goal=[picture])
    observation, info = env.reset(seed=10**6 + 2 * seed + 1)
    truncated = False
    while info["state"] != goal["state"] and not truncated:
        try:
            observation, _, _, truncated, info = env.step(policy.act(observation))
        except waypost.WaypostError:
            return False
    return info["state"] == goal["state"]


def row(name, seed):
    env = WORLDS[name]()
    model, seconds = cpu_timed(lambda: waypost.train(env, seed=seed))
    model.save(output(f"{name}.waypost"))
    share = sum(reached(model, env, episode) for episode in range(EPISODES)) / EPISODES
    report = "passes" if model.report["passed"] else "fails"
    return name, seed, len(env.states), model.state_count, f"{share:.1%}", report, f"{seconds:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    header = ["World", "Seed", "True states", "Found", "Goals reached", "Report", "CPU s"]
    print_table(header, (row(name, arguments.seed) for name in arguments.worlds))


if __name__ == "__main__":
    main()
