"""Worlds that need memory, with default settings.

python -m benchmarks.learning.memory [WORLD ...] [--seeds 0 1 2] [--gif]
"""

import argparse
from collections import Counter, defaultdict, deque
from functools import partial

import gymnasium
import numpy as np
from minigrid.wrappers import ImgObsWrapper

import waypost
from benchmarks.common import cpu_timed, output, print_table
from testkit.memory_worlds import OneLayout, TMaze, without_velocities
from waypost.experience.rollout import play
from waypost.experience.simulator import Simulator
from waypost.pictures.episode import draw_episode

FAR, SETTLING, TRIPS = 20, 20, 100
LEFT, RIGHT, FORWARD, TOGGLE = 0, 1, 2, 5
AHEAD = (1, 0), (0, 1), (-1, 0), (0, -1)
WORLDS = {
    "FourRooms": partial(OneLayout, "MiniGrid-FourRooms-v0"),
    "MultiRoom": partial(OneLayout, "MiniGrid-MultiRoom-N4-S5-v1"),
    "MemoryS7": lambda: ImgObsWrapper(gymnasium.make("MiniGrid-MemoryS7-v0")),
    "MemoryS11": lambda: ImgObsWrapper(gymnasium.make("MiniGrid-MemoryS11-v0")),
    "TMaze": partial(TMaze, 8, slip=0.2),
    "CartPole": without_velocities,
}


def true_routes(env):
    """From the agent's pose, the fewest actions to each other, opening doors on the way."""
    grid, routes = env.unwrapped.grid, {env.pose(): []}
    queue = deque(routes)
    while queue:
        x, y, heading = pose = queue.popleft()
        onward = [((x, y, (heading - 1) % 4), [LEFT]), ((x, y, (heading + 1) % 4), [RIGHT])]
        cell = x + AHEAD[heading][0], y + AHEAD[heading][1]
        if (thing := grid.get(*cell)) is None or thing.type == "door":
            onward.append(((*cell, heading), [FORWARD] if thing is None else [TOGGLE, FORWARD]))
        for reached, actions in onward:
            if reached not in routes:
                routes[reached] = routes[pose] + actions
                queue.append(reached)
    return routes


def trips(model, env, rng):
    """Goals reached, and the (step, state, true pose) of every step on the way.

    A goal is the state in which a demonstration ends. It lies at least `FAR` actions away, and
    counts as reached only when the true pose is the demonstration's.
    """
    reached, visits, seed = [], [], 0
    while len(reached) < TRIPS:
        observations = [env.reset(seed=(seed := seed + 1))[0]]
        far = [route for route in true_routes(env).values() if FAR <= len(route) <= 2 * FAR]
        if not far:
            continue
        actions = far[rng.integers(len(far))]
        observations += [env.step(action)[0] for action in actions]
        goal, policy = (
            env.pose(),
            model.policy(goal_states=model.locate(observations, actions).states[-1:]),
        )
        observation, done, count = env.reset(seed=seed)[0], False, 0
        while not done and env.pose() != goal:
            try:
                step = policy.step(observation)
            except waypost.WaypostError:
                break
            visits.append((count := count + 1, step.state, env.pose()))
            observation, _, *ends, _ = env.step(step.action)
            done = any(ends)
        reached.append(env.pose() == goal)
    return np.mean(reached), visits


def random_walks(model, env, rng, first_seed, count=150):
    visits = []
    for seed in range(first_seed, first_seed + count):
        observations, poses, actions, done = [env.reset(seed=seed)[0]], [env.pose()], [], False
        while not done:
            actions.append(int(rng.integers(7)))
            observation, _, *ends, _ = env.step(actions[-1])
            observations.append(observation)
            poses.append(env.pose())
            done = any(ends)
        states = model.locate(observations, actions).states.tolist()
        visits += zip(range(1, len(poses) + 1), states, poses, strict=True)
    return visits


def share_known(visits, labelling):
    """Of the steps after the first few, those whose state stands for the true pose.

    A state stands for the pose in which other episodes most often found it.
    """
    poses = defaultdict(Counter)
    for _, state, pose in labelling:
        poses[state][pose] += 1
    late = [(poses[state], pose) for step, state, pose in visits if step > SETTLING]
    return np.mean([bool(seen) and seen.most_common(1)[0][0] == pose for seen, pose in late])


def row(name, seed, gif):
    model, seconds = cpu_timed(lambda: waypost.train(WORLDS[name], seed=seed))
    report, env, rng = model.report, WORLDS[name](), np.random.default_rng(seed)
    returns = play(Simulator.from_env(WORLDS[name]), model.policy().player, range(200)).returns
    figures = f"{returns.mean():.3f}", f"{np.mean(returns > 0):.1%}", "", "", ""
    if isinstance(env, OneLayout):
        reached, visits = trips(model, env, rng)
        labelling, walks = (random_walks(model, env, rng, *at) for at in ((1000, 600), (9000, 100)))
        known = share_known(visits, labelling), share_known(walks, labelling)
        figures = *figures[:2], *(f"{share:.1%}" for share in (reached, *known))
    if gif and name == "MemoryS7":
        shown = ImgObsWrapper(gymnasium.make("MiniGrid-MemoryS7-v0", render_mode="rgb_array"))
        draw_episode(model, output("memory.gif"), shown, seed=2)
    sizes = report.get("views", ""), report["states"], report["transitions"]
    return name, seed, report["estimator"], report["passed"], *sizes, f"{seconds:.0f}", *figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--gif", action="store_true")
    given = parser.parse_args()
    header = ["World", "Seed", "Estimator", "Passed", "Views", "States", "Steps", "CPU s", "Return"]
    header += ["Won", "Far goals", "Pose known on trips", "Pose known at random"]
    print_table(header, (row(w, seed, given.gif) for w in given.worlds for seed in given.seeds))
