"""Simulation studies of twopart's accuracy. Run them with `python -m studies`."""
