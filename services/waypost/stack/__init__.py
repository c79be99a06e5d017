"""The whole system on one machine: Redis, workers and the three services."""
