"""The joint CRF of Zhang, Zeng, Wang and Xue, "Weakly Supervised Semantic Segmentation for Social Images" (2015)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from tagseg.backbones.runtime import Runtime
from tagseg.methods.base import Fitted, Job, Stage
from tagseg.methods.crf.inference import Crf
from tagseg.methods.crf.learning import learn
from tagseg.methods.crf.sample import read_sample
from tagseg.methods.crf.settings import CrfSettings
from tagseg.types import BACKGROUND


@dataclass(frozen=True)
class JointCrf(CrfSettings):
    """One random field over a photo's tags and the labels of its regions."""

    @classmethod
    def presets(cls) -> Mapping[str, Self]:
        return {
            "fast": cls(patches=256, photos=2000),
            "default": cls(),
            "best": cls(coarse=20, middle=60, fine=150),
            "paper": cls(
                backbone="vgg16", patches=300, photos=1000, svm_rounds=1, label_weight=0.5, intra=4.0, consistency=10.0
            ),
        }

    def fit(self, job: Job) -> Fitted:
        return learn(
            self, job, read_sample(job, self.hierarchy, limit=self.photos, topics=self.topics * self.topic_count)
        )

    def load(self, stage: Stage, classes: tuple[str, ...], background: bool, runtime: Runtime) -> Crf:
        return Crf(self, stage.weights, (BACKGROUND,) * background + classes)
