"""Random mass-action networks, whose right-hand side both odeleap and SciPy can take."""

import math

import numpy as np

from odeleap import Model


class Network:
    """No reaction makes more molecules than it uses, so nothing blows up."""

    def __init__(self, species, reactions, seed):
        random = np.random.default_rng(seed)
        self.reactants = [random.integers(species, size=random.integers(1, 3)).tolist() for _ in range(reactions)]
        self.stoichiometry = np.zeros((species, reactions), int)
        for j, used in enumerate(self.reactants):
            np.add.at(self.stoichiometry[:, j], used, -1)
            np.add.at(self.stoichiometry[:, j], random.integers(species, size=random.integers(1, len(used) + 1)), 1)
        self.constants = 10 ** random.uniform(-2, 4, reactions)
        self.start = 10 ** random.uniform(-2, 1, species) * (random.random(species) < 0.7)

    def rates(self, t, y, k):
        fluxes = [k[j] * math.prod(y[i] for i in used) for j, used in enumerate(self.reactants)]
        return [sum(int(n) * flux for n, flux in zip(row, fluxes, strict=True) if n) for row in self.stoichiometry]

    def model(self):
        return Model.from_function(self.rates, self.start, {"k": self.constants})
