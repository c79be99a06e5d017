"""What the states and the planning contribute on MinAtar.

python -m benchmarks.learning.minatar_studies states    return against the number of states
python -m benchmarks.learning.minatar_studies weak      value iteration on weak teachers' steps
"""

import argparse

from matplotlib.figure import Figure

import waypost
from benchmarks.common import output, print_table
from benchmarks.learning.minatar import GAMES, trained
from waypost.abstraction.settings import Settings
from waypost.abstraction.values.learning import Taught, find_states
from waypost.abstraction.values.online import record
from waypost.experience.simulator import Simulator
from waypost.methods.abstraction import model_of
from waypost.model.evaluation import evaluate, policy_player, score, teacher_player
from waypost.run import Run

STATES = (30, 100, 300, 1000)
KINDS = {"vi": "VI", "mean_q": "Mean Q"}
WEAK_STEPS = (30_000, 300_000)


def spelled(found):
    return f"{found.mean:.1f} ± {found.error:.1f}"


def scores_by_states(game, episodes):
    """One teacher and one million steps of its play, abstracted more and more finely."""
    whole, run = trained(game), Run()
    simulator, teacher = Simulator.from_id(whole.controller.env_id), whole.estimator.teacher()
    experience = record(simulator, teacher, 10**6, 0.05, 1, run, encoded=True)
    held_out = record(simulator, teacher, 1000, 0.05, 2, run)
    taught = Taught(
        teacher, experience, held_out, whole.controller.discount, whole.report["teacher_steps"]
    )
    scores = {kind: [] for kind in KINDS}
    for count in STATES:
        learned = find_states(taught, Settings(max_states=count), 0, run)
        model = model_of(learned, whole.origin, simulator, run)
        for kind, found in scores.items():
            found.append(score(simulator, policy_player(model, kind), range(episodes)))
    return scores, score(simulator, teacher_player(whole), range(episodes))


def states_rows(games, episodes):
    figure = Figure(figsize=(1.5 + 2.8 * len(games), 3), layout="constrained")
    for game, axes in zip(games, figure.subplots(1, len(games), squeeze=False)[0], strict=True):
        by_kind, teacher = scores_by_states(game, episodes)
        for kind, scores in by_kind.items():
            means, errors = [s.mean for s in scores], [s.error for s in scores]
            axes.errorbar(STATES, means, errors, marker="o", capsize=3, label=KINDS[kind])
            yield game, KINDS[kind], *map(spelled, scores)
        axes.axhline(teacher.mean, color="grey", ls="--", label="teacher")
        axes.set(title=game, xscale="log", xlabel="most states", ylim=(0, 1.3 * teacher.mean))
        axes.set_xticks(STATES, map(str, STATES))
        axes.minorticks_off()
    figure.axes[0].set_ylabel("return")
    figure.axes[0].legend(frameon=False)
    figure.savefig(output("minatar-states.png"), dpi=100)


def weak_rows(games, episodes):
    for steps in WEAK_STEPS:
        for game in games:
            model = waypost.train(f"MinAtar/{game}-v0", keep="values", teacher_steps=steps)
            scores = evaluate(model, episodes=episodes)
            cells = [spelled(scores[name]) for name in ("random", "teacher", "mean_q", "vi")]
            yield game, f"{steps:,}", *cells, f"{scores['vi'].agreement:.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["states", "weak"])
    parser.add_argument("--games", nargs="+", default=GAMES, choices=GAMES)
    parser.add_argument("--episodes", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.study == "states":
        header, rows = ["game", "policy", *map(str, STATES)], states_rows
    else:
        header = ["game", "teacher's frames", "random", "teacher", "Mean Q", "VI", "VI agrees"]
        rows = weak_rows
    print_table(header, rows(arguments.games, arguments.episodes))


if __name__ == "__main__":
    main()
