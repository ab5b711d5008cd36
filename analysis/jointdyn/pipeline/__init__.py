"""What the Snakefile needs from Python: the study, its jobs' keys, and their requests."""
