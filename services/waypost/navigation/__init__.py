"""Plans, guidance and the route graph on a floor. None of it needs a trained model."""
