"""Questions put to an estimate."""
