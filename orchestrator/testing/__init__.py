"""Runs a cell's test suites, and reads their results."""
