"""Default answers on real outcomes, which obey no model."""
