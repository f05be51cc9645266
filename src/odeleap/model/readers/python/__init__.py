"""A model from the right-hand side that a SciPy user already has.

The function runs on stand-ins for numbers, which record formulas (`scalars`, `arrays`). Where it branches, each way
is run and the results are joined (`branches`). Its calls to libraries are redirected (`calls`), in a private copy of
its code (`rewriting`). None of this is trusted: the formulas are then compared with the function itself (`checking`).
"""

from odeleap.model.readers.python.reading import from_function

__all__ = ["from_function"]
