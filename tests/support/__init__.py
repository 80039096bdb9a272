"""Stand-ins and drivers that tests and benchmarks share."""
