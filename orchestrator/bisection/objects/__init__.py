"""`bisect --files`: mixes two cells' objects to find the file, the flag and the line."""
