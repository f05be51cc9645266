"""The paper that odeleap implements, run again: its data, its network, its recipe and its timings."""
