"""The `macro-policy` audit, which probes what assert macros do."""
