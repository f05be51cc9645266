"""A network that continues recorded runs, with no model: how it learns, how it predicts, and its file."""
