"""Dynamic prediction for new subjects, and its accuracy."""
