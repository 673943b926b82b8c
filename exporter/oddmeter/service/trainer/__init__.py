"""Fitting models in child processes, so that scoring never waits for it."""
