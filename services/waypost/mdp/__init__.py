"""Solvers: value iteration for any `Mdp`, and shortest routes for a deterministic `Graph`."""

from waypost.mdp.graph import Graph, Route
from waypost.mdp.process import Mdp
from waypost.mdp.solution import Solution

__all__ = ["Graph", "Mdp", "Route", "Solution"]
