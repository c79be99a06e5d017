"""Worlds drawn in tiles: a state is a grid of codes, and a local rule predicts the next grid."""
