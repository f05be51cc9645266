"""A method proposes a step, error control and the watchers judge it, and a controller sizes the next."""
