"""Power and assurance of a planned trial."""
