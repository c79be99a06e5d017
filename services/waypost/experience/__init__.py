"""Experience: observation specs, simulators, rollouts and logs."""
