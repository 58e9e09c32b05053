"""Times Offramp side by side with other runtimes. docs/benchmarks.md gives the method."""
