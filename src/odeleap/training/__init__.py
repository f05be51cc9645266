"""From a model to a surrogate, and the loop and the optimiser that train every network."""
