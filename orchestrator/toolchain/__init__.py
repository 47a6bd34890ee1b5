"""What holds for compilers whichever build system calls them: compile commands, source text and objects."""
