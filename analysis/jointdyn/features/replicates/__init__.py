"""Many simulated trials, each fitted and reduced to summaries."""
