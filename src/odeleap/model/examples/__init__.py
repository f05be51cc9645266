"""The built-in examples. Each is written in Antimony, and loaded from its translation, which needs no `antimony`."""
