"""Arrays in and out, threads, the kernel cache, and the batch solver."""
