"""Quantised states, for observations that are a few real numbers."""
