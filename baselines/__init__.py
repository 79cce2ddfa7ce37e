"""Runs, sweeps, reports, Stable-Baselines3 and the command line."""
