"""Finds the asserts that change state."""
