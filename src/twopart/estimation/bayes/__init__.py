"""Posterior sampling on the population parameters, with the random effects integrated out."""
