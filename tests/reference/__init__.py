"""Slow, readable NumPy reference implementations, with which the tests compare the compiled core."""
