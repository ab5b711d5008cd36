"""Questions that a study may add to its fits. Each folder holds one, from section to report."""
