"""The cells that a surrogate learns from and is judged on: its job, their inputs, and hosts' edits."""
