"""Simulation-based calibration: whether the sampler's draws follow the model's posterior."""
