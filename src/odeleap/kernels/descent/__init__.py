"""Training a network: rollouts, their gradients, and the optimiser's step."""
