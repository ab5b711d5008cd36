"""Forecasts of a running trial from an interim cut."""
