"""Decision states by intrinsic control (Modhe et al., "Unsupervised Discovery of Decision States
through Intrinsic Control").

An agent draws an option Ω, acts for a fixed horizon, and is paid for ending where a decoder can
tell which option it drew. The option reaches the policy only through a bottleneck z that costs β a
nat, so the agent consults it only where it must. Those places are the decision states.

`learner` trains networks by A2C. Over a map's `regions`, `tabular` solves for the options instead,
with a learned default policy as the prior, and needs no torch.
"""
