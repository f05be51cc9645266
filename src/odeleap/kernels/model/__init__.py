"""A model's formulas in the graph: its rates and values, and what their structure tells."""
