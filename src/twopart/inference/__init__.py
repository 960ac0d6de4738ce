"""Errors, reference distributions and tests."""
