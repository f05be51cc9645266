"""Ranges, the runs that a surrogate learns from and is judged on, and sweeps."""
