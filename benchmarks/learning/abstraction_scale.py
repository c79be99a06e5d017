"""How `keep="control"` grows with its data, and how fast its models answer.

python -m benchmarks.learning.abstraction_scale [growth] [large] [serving]

`serving` reads the model that `benchmarks.learning.shapes` leaves.
"""

import subprocess
import sys

import gymnasium
import numpy as np

import waypost
from benchmarks.common import best_of, cpu_timed, output, peak_megabytes, print_table


class Dials(gymnasium.Env):
    """Six dials with 54,432 settings in all, seen as a vector. Each action advances one dial."""

    sizes = (6, 6, 6, 6, 6, 7)
    action_space = gymnasium.spaces.Discrete(len(sizes))
    observation_space = gymnasium.spaces.MultiBinary(sum(sizes))
    starts = np.cumsum([0, *sizes[:-1]])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.dials = self.np_random.integers(self.sizes)
        return self.observe(), {}

    def step(self, action):
        self.dials[action] = (self.dials[action] + 1) % self.sizes[action]
        return self.observe(), 0.0, False, False, {}

    def observe(self):
        observation = np.zeros(sum(self.sizes), np.int8)
        observation[self.starts + self.dials] = 1
        return observation


def train(world, transitions):
    source = Dials() if world == "dials" else world
    model, seconds = cpu_timed(lambda: waypost.train(source, transitions=int(transitions)))
    passed = model.report["passed"]
    print(
        model.state_count,
        passed,
        f"{seconds:.0f}",
        f"{peak_megabytes():.0f}",
        len(model.to_bytes()) >> 20,
    )


def trained(*runs):
    """Each in a process of its own, so that its peak memory is its own."""
    command = [sys.executable, "-m", "benchmarks.learning.abstraction_scale", "train"]
    rows = ((*run, *subprocess.check_output([*command, *run], text=True).split()) for run in runs)
    print_table(["World", "Transitions", "States", "Passed", "CPU s", "Peak MB", "File MB"], rows)


def growth():
    trained(("Waypost/ShapesWorld-v0", "20000"), ("Waypost/ShapesWorld-v0", "200000"))


def large():
    trained(("dials", "600000"))


def serving():
    import waypost.worlds.envs

    model = waypost.load(output("shapes4.waypost"))
    model.warm()
    env = gymnasium.make("Waypost/ShapesWorld4-v0")
    seen = [env.reset(seed=seed)[0] for seed in range(500)]
    policy, goals = model.policy(goal_states=[0]), iter(range(1, 100))
    works = {
        "policy.step, one observation": lambda: [policy.step(one) for one in seen],
        "locate, one observation": lambda: [model.locate([one]) for one in seen],
        "locate, each of a batch of 500": lambda: model.locate(seen),
    }
    rows = [(name, f"{best_of(5, work) / len(seen) * 1e3:.3f}") for name, work in works.items()]
    solving = best_of(5, lambda: model.policy(goal_states=[next(goals)]))
    print_table(["Call", "CPU ms"], [*rows, ("solve a new goal", f"{solving * 1e3:.1f}")])


if __name__ == "__main__":
    if sys.argv[1:2] == ["train"]:
        train(*sys.argv[2:])
    else:
        for name in sys.argv[1:] or ["growth", "large", "serving"]:
            {"growth": growth, "large": large, "serving": serving}[name]()
