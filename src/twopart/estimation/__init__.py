"""From a specification and its rows to an estimate."""
