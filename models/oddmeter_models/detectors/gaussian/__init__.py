"""A multivariate Gaussian over the features of an entity."""
