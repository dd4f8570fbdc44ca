"""The default method: both papers' ideas on frozen foundation models."""

from tagseg.methods.fused.method import Fused

__all__ = ["Fused"]
