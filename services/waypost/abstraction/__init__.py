"""Discrete states from observations: an encoder, and an HMM over what it gives."""
