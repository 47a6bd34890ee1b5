"""The comparison of cell results. It is pure: nothing here reads a file or starts a process."""
