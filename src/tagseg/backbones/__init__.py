"""Pretrained encoders and the cache of their features."""
