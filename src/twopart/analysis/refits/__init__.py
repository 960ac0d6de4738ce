"""Whatever fits a model many times: bootstraps, cross-validation and power."""
