"""A prediction's probabilities as a file."""

from pathlib import Path

import numpy as np
from tifffile import imwrite

from tagseg.types import Prediction, as_bytes, enlarged


def write_probabilities(path: Path, said: Prediction) -> None:
    """Write a TIFF whose page k, of the mask's size, holds the probability of label k from 0 to 255."""
    nothing = np.zeros(said.mask.shape, np.uint8)
    pages = (enlarged(as_bytes(said.maps[k]), nothing.shape) if k in said.maps else nothing for k in said.labels)
    path.parent.mkdir(parents=True, exist_ok=True)
    imwrite(
        path,
        pages,
        shape=(len(said.labels), *nothing.shape),
        dtype=np.uint8,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
    )
