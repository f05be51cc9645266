"""A small graph of arithmetic, loads, stores and loops, built by running Python functions."""
