"""What the tests and the benchmarks share: generated worlds, independent judges and stacks."""
