"""Tiles of kernel values, with a tiler for each form of data. Only `_kernels` uses them."""
