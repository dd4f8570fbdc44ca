"""Segmentation from photo tags."""
