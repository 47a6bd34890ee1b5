"""matrix.yaml: its model, and the cells and sets that it expands to."""
