"""The numerics, as plain Python that is traced into the graph. One lane is one cell."""
