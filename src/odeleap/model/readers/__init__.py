"""One reader for each way to write a model. `sources` chooses among them."""
