"""The graph as text in another language."""
