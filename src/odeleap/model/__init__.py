"""The frozen symbolic model, and the readers that make one."""
