"""Exact states, for observations that repeat: categories, and clean renderings."""
