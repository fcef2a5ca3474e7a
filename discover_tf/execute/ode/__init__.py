"""Kernels that integrate a PDE by the method of lines.

The equation is data to them, so they are compiled once. `simulate` writes that data.
"""
