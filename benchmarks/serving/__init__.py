"""The services: throughput, overload and faults."""
