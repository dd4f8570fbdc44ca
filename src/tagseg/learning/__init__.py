"""The training loop, sampling, and the statistics of tags."""
