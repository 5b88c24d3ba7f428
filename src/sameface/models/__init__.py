"""Model cards, their weights, the runtimes, and the three networks of the pipeline."""
