"""`keep="values"` on the paper's Column World and Shapes World.

python -m benchmarks.learning.values column
python -m benchmarks.learning.values shapes [2S] [3S] [3S-3R] [--teacher-steps N]
"""

import argparse
from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np

import waypost
from benchmarks.common import cpu_timed, output, print_table
from waypost.abstraction.counts import Counts
from waypost.abstraction.lower_bound import cautious_values
from waypost.abstraction.values.online import record
from waypost.experience.simulator import Simulator
from waypost.model.evaluation import score, teacher_player
from waypost.run import Run
from waypost.worlds.envs.column import COLUMNS, ROWS
from waypost.worlds.envs.shapes import GOAL_REWARD

TASKS = ("2S", "3S", "2R", "3R", "3ST", "2D", "3D")
PAPER = {
    "2S": (99.9, "-", 98.6, "-", "-", 98, "-"),
    "3S": (90, 98.2, 75.7, 40.8, 61.9, 67, 24.9),
    "3S-3R": (93.8, 88.8, 91.5, 88.4, 74.8, 86, 65.2),
}
EPISODES, LABELLED_STEPS = 1000, 100_000


def column_row(seed):
    model, seconds = cpu_timed(
        lambda: waypost.train("Waypost/ColumnWorld-v0", seed=seed, keep="values")
    )
    cells = np.eye(ROWS * COLUMNS, dtype=np.float32).reshape(-1, ROWS, COLUMNS)
    members = np.zeros((model.state_count, COLUMNS))
    np.add.at(members, (model.abstract_states(cells), np.arange(len(cells)) % COLUMNS), 1)
    purity = members.max(1).sum() / len(cells)
    before = model.report["states_before_merging"]
    return seed, before, model.state_count, f"{purity:.2f}", f"{seconds:.0f}"


class Labelled(gymnasium.Wrapper):
    """Rewards every one of `TASKS`, whichever the episode pursues."""

    def step(self, action):
        *outcome, info = self.env.step(action)
        goals = self.unwrapped.goals()
        return *outcome, info | {"rewards": [goals[task] for task in TASKS]}


def labelled_counts(model):
    """For each task, the teacher's steps counted with that task's reward and end."""
    simulator = Simulator.from_env(Labelled(gymnasium.make(model.controller.env_id)))
    steps = record(
        replace(simulator, tasks=True),
        model.estimator.encoder.teacher(),
        LABELLED_STEPS,
        0.5,
        1,
        Run(),
    )
    states = model.estimator.codebook.locate(model.estimator.encoder.encode(steps.frames))[0]
    before, after = states[steps.before], states[steps.after]
    shape = model.dynamics.tries.shape
    return {
        task: Counts.tally(before, steps.actions, reward[:, None], after, reward > 0, shape)
        for task, reward in zip(TASKS, steps.rewards.T, strict=True)
    }


def success(model, task, counts, column):
    actions = cautious_values(
        counts, counts.rewards[..., column], model.controller.discount
    ).argmax(1)
    found = score(
        Simulator.from_id(f"Waypost/ShapesWorld-{task}-v0"),
        lambda batch: actions[model.abstract_states(batch.raw)],
        range(EPISODES),
    )
    return f"{100 * found.mean / GOAL_REWARD:.1f}"


def shapes_rows(rows, teacher_steps):
    for row in rows:
        world, sources = f"Waypost/ShapesWorld-{row}-v0", row.split("-")
        model, seconds = cpu_timed(
            partial(waypost.train, world, keep="values", teacher_steps=teacher_steps)
        )
        model.save(output(f"values-{row}.waypost"))
        labelled = labelled_counts(model)
        cells = [
            f"**{success(model, task, model.dynamics, sources.index(task))}**"
            if task in sources
            else success(model, task, labelled[task], 0)
            for task in TASKS
        ]
        teacher = score(Simulator.from_id(world), teacher_player(model), range(EPISODES)).mean
        rest = f"{100 * teacher / GOAL_REWARD:.1f}", model.state_count, f"{seconds:.0f}"
        yield ", ".join(sources), *cells, *rest
        yield "paper", *PAPER[row], "", 1000, ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", choices=["column", "shapes"])
    parser.add_argument("rows", nargs="*", default=list(PAPER))
    parser.add_argument("--teacher-steps", type=int)
    arguments = parser.parse_args()
    if arguments.world == "column":
        header = ["seed", "states before merging", "states", "purity", "CPU s"]
        print_table(header, map(column_row, range(5)))
    else:
        header = ["sources", *TASKS, "teacher", "states", "CPU s"]
        print_table(header, shapes_rows(arguments.rows, arguments.teacher_steps))


if __name__ == "__main__":
    main()
