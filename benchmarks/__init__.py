"""odeleap beside its peers, on one core and at matched error. Run it with `make bench`."""
