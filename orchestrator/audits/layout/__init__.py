"""The `layout` and `abi-guard` audits, which measure types on both sides of a switch."""
