"""Readers of the files in which test runners leave their results."""
