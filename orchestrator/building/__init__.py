"""Configures and builds one cell's tree."""
