"""How well a run's ONNX file agrees with `predict`: python benchmarks/onnx_agreement.py RUN PHOTOS [--photos N]."""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import tagseg
from tagseg.export import export
from tagseg.io.masks import write_labels, write_mask
from tagseg.io.photos import find_photos, read_photo


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=40)
    args = parser.parse_args()
    model, found = tagseg.load(args.run), find_photos([args.folder])
    paths = [photo.path for photo in found[:: max(len(found) // args.photos, 1)][: args.photos]]
    with tempfile.TemporaryDirectory() as name:
        work, seconds = Path(name), 0.0
        export(args.run, work / "model.onnx", to="onnx")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(work / "model.onnx", options)
        write_labels(work / "onnx", json.loads(session.get_modelmeta().custom_metadata_map["labels"]))
        write_labels(work / "predict", model.labels)
        for number, path in enumerate(paths):
            write_mask(work / "predict" / f"{number}.png", model.predict(path).mask)
            photo, start = np.asarray(read_photo(path)), time.process_time()
            (mask,) = session.run(None, {"photo": photo})
            seconds += time.process_time() - start
            write_mask(work / "onnx" / f"{number}.png", mask)
        scores = tagseg.evaluate(work / "onnx", work / "predict")
        print(
            f"{len(paths)} photos: {scores['miou']:.1f} mIoU, worst class {min(scores['iou'].values()):.1f}, "
            f"{scores['pixel_accuracy']:.2f}% of pixels; {seconds / len(paths):.2f} CPU s a photo; "
            f"{(work / 'model.onnx').stat().st_size / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
