"""`fit` and `predict`: the parts joined."""

from tagseg.api.fitting import fit, leads
from tagseg.api.predicting import Predicted, predict

__all__ = ["Predicted", "fit", "leads", "predict"]
