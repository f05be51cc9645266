"""The error measure, the baselines, and the report."""
