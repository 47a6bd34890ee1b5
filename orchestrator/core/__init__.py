"""Pure logic: nothing here reads a file or starts a process."""
