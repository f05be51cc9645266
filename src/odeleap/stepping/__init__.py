"""`Model`, `Solver`, `Population` and what all steppers share: arrays in and out, chains of kernels, and threads."""
