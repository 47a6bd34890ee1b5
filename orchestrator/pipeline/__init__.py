"""Runs a matrix's cells to their results, and turns the results into a report."""
