"""`keep="control"`: states that hold all that the agent can change, and nothing else."""
