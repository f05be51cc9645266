"""What `odeleap inspect` finds out about a model."""
