"""Abstractions learned from simulators and logs."""
