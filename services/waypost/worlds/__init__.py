"""Worlds: maps, simulators and logs."""
