"""Returns in other people's worlds with the default settings, and how well the verdict sorts them.

python -m benchmarks.learning.returns [WORLD...] [--seeds 0 1 2 3 4] [--half-zoo | --disguised]
python -m benchmarks.learning.returns [WORLD...] --starved [--seeds 0]
"""

import argparse
import warnings
from collections import Counter
from functools import partial

import waypost
from benchmarks.common import cpu_timed, print_table
from benchmarks.learning.gym_worlds import WORLDS, disguised, exact_return, numbers, without
from waypost.experience.rollout import play
from waypost.experience.simulator import Simulator

EPISODES, SHORT_EPISODES = 100, 5000


def variants(world, arguments):
    """Each is a label, an environment's factory, and settings."""
    if arguments.disguised:
        yield "disguised", partial(disguised, world.make), {}
    elif arguments.half_zoo:
        yield "half the Zoo's steps", world.make, {"transitions": world.half_zoo}
    elif not arguments.starved:
        yield "defaults", world.make, {}
    else:
        usual = 4000 if world.half_zoo else 40_000
        for steps in (
            (150, 600, 2500) if world.half_zoo else (200, 1000, 3000, 6000, 12_000, 30_000)
        ):
            yield f"{steps} steps", world.make, {"transitions": steps}
        for states in (3,) if world.half_zoo else (2, 6):
            yield f"{states} states", world.make, {"max_states": states, "transitions": usual}
        sensors = numbers(world.make()).observation_space.shape[0]
        for sensor in range(sensors - 1 if world.half_zoo else 0, sensors):
            yield (
                f"no sensor {sensor}",
                partial(without, sensor, world.make),
                {"transitions": usual},
            )


def measured(model, make, exactly):
    """The return in fresh episodes, and the share of them that terminate."""
    policy, simulator = model.policy(), Simulator.from_env(make)
    if exactly and (expected := exact_return(make(), policy.act)) is not None:
        return expected, None
    episodes = SHORT_EPISODES if simulator.horizon < 20 else EPISODES
    played = play(simulator, policy.player, range(episodes), envs=25)
    return played.returns.mean(), played.terminated.mean()


def rows(arguments, tally):
    for name in arguments.worlds:
        world = WORLDS[name]
        for label, make, settings in variants(world, arguments):
            for seed in arguments.seeds:
                train = partial(waypost.train, make, "abstraction", seed, **settings)
                model, seconds = cpu_timed(train)
                report, earned, ended = model.report, world.trivial, None
                if model.dynamics.rewards.any():
                    earned, ended = measured(model, make, make is world.make)
                    earned *= 100 if arguments.disguised else 1
                bad = earned < (world.trivial + world.best) / 2
                grade = "bad" if bad else "good" if earned >= world.good else "middling"
                tally[grade, report["passed"]] += 1
                verdict = "passes" if report["passed"] else report["problems"][0].partition(":")[0]
                ending = "" if ended is None else f"{ended:.0%}"
                made = (
                    report["estimator"],
                    report["states"],
                    report["transitions"],
                    f"{seconds:.1f}",
                )
                yield name, label, seed, f"{earned:.4g}", ending, grade, verdict, *made


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    for flag in ("--half-zoo", "--disguised", "--starved"):
        parser.add_argument(flag, action="store_true")
    warnings.simplefilter("ignore")
    tally = Counter()
    header = ["World", "Variant", "Seed", "Return", "Terminated", "Grade", "Verdict", "Estimator"]
    print_table([*header, "States", "Steps", "CPU s"], rows(parser.parse_args(), tally))
    grades = ("bad", "middling", "good")
    print_table(["Models", "Pass", "Fail"], ((g, tally[g, True], tally[g, False]) for g in grades))


if __name__ == "__main__":
    main()
