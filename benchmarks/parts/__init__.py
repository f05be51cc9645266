"""One question each: `run(cases, effort)` yields the tables that answer it."""
