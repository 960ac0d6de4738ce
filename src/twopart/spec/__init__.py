"""Formulas and a frame to a specification and its designs."""
