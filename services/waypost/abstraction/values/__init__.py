"""`keep="values"`: the states keep what a teacher's Q-values need (Biza et al., 2020)."""
