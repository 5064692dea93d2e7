"""Development tools; nothing here is installed with hsprobe."""
