"""A small graph that is built by running Python functions: its transforms, its printers and the kernel cache."""
