"""Runs a notebook's cells on IPython, so that magics work and libraries find the kernel that they expect."""
