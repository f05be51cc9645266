"""Many runs over ranges or a table: what is drawn, what is kept, who computes it, and where it is written."""
