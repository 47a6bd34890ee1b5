"""One outside program or file format a module."""
