"""Environments small enough to write down as a table, and so to solve exactly."""
