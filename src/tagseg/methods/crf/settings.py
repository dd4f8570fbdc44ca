"""The joint CRF's settings."""

from collections.abc import Iterator
from dataclasses import dataclass

from tagseg.methods.base import Method, Rule
from tagseg.methods.crf.backbones import backbone
from tagseg.methods.crf.hierarchy import Hierarchy

RANGES = {
    "patches": (16, 4096),
    "coarse": (1, 1000),
    "middle": (1, 1000),
    "fine": (1, 1000),
    "topic_count": (1, 2000),
    "photos": (1, 20_000),
    "svm_cost": (1e-4, 1000),
    "svm_rounds": (1, 100),
    "background_level": (0, 1),
    "rounds": (1, 100),
    "photo_weight": (0.1, 100),
    "label_weight": (0, 10),
    "inter": (0, 1000),
    "intra": (0, 100),
    "consistency": (0, 100),
    "flips": (1, 100),
}


@dataclass(frozen=True)
class CrfSettings(Method):
    backbone: str = "dino"
    """`dino`, `vgg16`, or the name of a timm model."""
    patches: int = 768
    """About how many cells the backbone's map has. A timm model other than a VGG keeps its own input size."""
    coarse: int = 10
    middle: int = 30
    fine: int = 50
    """Regions in each level. The finest gives the mask."""
    topics: bool = True
    """Join pLSA topics to the features."""
    topic_count: int = 200
    correlation: bool = True
    """Use A and R, in Eq. 6 and Eq. 9."""
    photos: int = 4000
    """Learn from at most this many."""
    svm_cost: float = 0.5
    svm_rounds: int = 2
    """Times that the SVMs are fitted: to the given tags, and then to the presence inferred from them.

    From 2, like photos also pool their tags if most are noise.
    """
    names: bool = True
    """Where tags are pooled, also ask what the classes' names mean."""
    background_level: float = 0.45
    """The share of a class's peak evidence below which a region starts as background."""
    rounds: int = 2
    """Alternations of section 3.3."""
    photo_weight: float = 10.0
    """The weight of Eq. 2 and Eq. 6 beside Eq. 3."""
    label_weight: float = 0.1
    """The weight of Eq. 6 beside Eq. 2."""
    inter: float = 10.0
    """γ of Eq. 8, with areas as shares of the photo."""
    intra: float = 0.5
    """The weight of Eq. 9."""
    consistency: float = 3.0
    """C of Eq. 10."""
    flips: int = 5
    """T of Algorithm 1."""

    ranges = RANGES

    def rules(self) -> Iterator[Rule]:
        yield "middle", self.coarse <= self.middle, f"at least the setting coarse, {self.coarse}"
        yield "fine", self.middle <= self.fine, f"at least the setting middle, {self.middle}"

    @property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(backbone(self.backbone, self.patches), (self.fine, self.middle, self.coarse))
