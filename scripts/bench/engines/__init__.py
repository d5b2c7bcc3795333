"""How to run a job on each engine."""
