"""`bisect --good`: finds the commit that brought a finding in."""
