"""Users' files other than models: tables, ranges, recorded runs, and the container of a saved network."""
