"""The pretrained weights, pinned by revision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any
from unittest.mock import patch

from tagseg.errors import TagsegError

LONGEST_WAIT = 24 * 3600
"""Seconds. Set-ups for slow mirrors ask for years, which overflow the timer of the hub's HTTP client."""
_DOWNLOADING = Lock()


@contextmanager
def anonymous() -> Iterator[None]:
    """Downloads from Hugging Face in this block send neither the user's token nor usage data. The weights are public.

    The hub's client has read the environment already, and hf_xet reads nothing else, so both are set.
    """
    from huggingface_hub import constants

    names = "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"
    waits: dict[str, Any] = {name: min(getattr(constants, name), LONGEST_WAIT) for name in names}
    with (
        _DOWNLOADING,
        patch.multiple(constants, HF_HUB_DISABLE_TELEMETRY=True, HF_HUB_DISABLE_IMPLICIT_TOKEN=True, **waits),
        patch.dict(os.environ, HF_HUB_DISABLE_TELEMETRY="1"),
    ):
        yield


@dataclass(frozen=True)
class Weights:
    """One revision of a Hugging Face repository."""

    repo: str
    revision: str

    @property
    def key(self) -> str:
        return f"{self.repo.split('/')[-1]}-{self.revision[:8]}"

    def file(self, name: str = "model.safetensors") -> Path:
        """The local copy, downloaded on first use. A cached file costs no request."""
        from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

        if isinstance(cached := try_to_load_from_cache(self.repo, name, revision=self.revision), str):
            return Path(cached)
        try:
            with anonymous():
                return Path(hf_hub_download(self.repo, name, revision=self.revision))
        except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
            raise TagsegError(
                f"Cannot download {name} of {self.repo} from huggingface.co ({type(error).__name__}). "
                "Connect to the internet once, with HF_HUB_OFFLINE unset and room on the disk, or run "
                f"`hf download {self.repo} --revision {self.revision}` on a machine that is connected "
                f"and copy its Hugging Face cache to {constants.HF_HUB_CACHE}."
            ) from error


DINO = {
    "small": Weights("facebook/dinov2-with-registers-small", "0d9846e56b43a21fa46d7f3f5070f0506a5795a9"),
    "base": Weights("facebook/dinov2-with-registers-base", "a1d738ccfa7ae170945f210395d99dde8adb1805"),
}
SIGLIP = Weights("google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2")
SAM = Weights("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
VGG = Weights("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
RESNET = Weights("timm/resnet18.tv_in1k", "bbd144b3e5565108aad885f145491d11bc6ce807")
