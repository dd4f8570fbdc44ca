"""The simple-to-complex framework of Wei et al. (2016)."""

from tagseg.methods.stc.method import Stc

__all__ = ["Stc"]
