"""Printers of the graph: LLVM vector code, compiled in this process, and C."""
