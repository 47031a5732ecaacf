"""Kernel functions, and `KernelMatrix`: the one way to their values."""
