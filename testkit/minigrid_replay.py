"""Follow a plan in the real MiniGrid."""


def replay(env, seed, plan):
    """Whether the agent keeps to the plan's path, its reward, and its steps in lava."""
    env.reset(seed=seed)
    world, path, reward, burnt = env.unwrapped, [], 0, 0
    for action in plan.actions:
        reward += env.step(action)[1]
        path.append(tuple(world.agent_pos))
        burnt += getattr(world.grid.get(*world.agent_pos), "type", None) == "lava"
    return path == plan.path[1:], reward, burnt
