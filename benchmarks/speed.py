"""tagseg's speed beside a baseline script's, in one run, from an empty feature cache. Run it on an idle machine.

BASELINE takes TAGS NEW_PHOTOS OUT, writes masks to OUT/val, and prints its seconds to encode a photo, to learn, and to
mask a photo. Its start-up is not counted; tagseg's is.
"""

import argparse
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import few_photos, read_table, timed, write_table
from PIL import Image

import tagseg


def one_preset(preset, data, tags, baseline, out):
    run, cache, val = out / preset, out / f"{preset}-cache", out / f"{preset}-val"
    fit = ("-m", "tagseg", "fit", out / "tags.csv", "--preset", preset, "-o")
    seconds, peak, _ = timed(*fit, run, cache=cache)
    print(f"{preset} fit: {seconds} s, {peak} GB, {baseline['fit'] / seconds:.2f}x")
    seconds, peak, _ = timed("-m", "tagseg", "predict", run, data / "val", "-o", val)
    each, miou = seconds / baseline["new"], tagseg.evaluate(val, data / "truth" / "val")["miou"]
    print(f"{preset} predict: {1000 * each:.1f} ms, {peak} GB, {baseline['photo'] / each:.2f}x, {miou:.1f} mIoU")
    print(f"{preset} predict, API: {(each := api_seconds(run, data)) * 1000:.1f} ms, {baseline['photo'] / each:.2f}x")
    if preset == "default":
        entries, photos = sum(1 for _ in cache.rglob("*.features")), list(tags)
        print(f"cache: {sum(path.stat().st_size for path in cache.rglob('*.features')) / 1e9:.2f} GB")
        write_table(out / "tags.csv", tags | {photos[k]: tags[photos[k - 1]] for k in range(0, len(photos), 100)})
        seconds, _, _ = timed(*fit, out / "refit", cache=cache)
        encoded = sum(1 for _ in cache.rglob("*.features")) - entries
        print(f"refit with 1% of the photos retagged: {seconds} s, {baseline['fit'] / seconds:.2f}x, {encoded} encoded")
        write_table(out / "tags.csv", tags)


def api_seconds(run, data):
    model, photos = tagseg.load(run), sorted((data / "val").glob("*.jpg"))[:100]
    model.predict(photos[0])
    start = time.perf_counter()
    count = sum(1 for _ in model.predict_many(photos))
    return (time.perf_counter() - start) / count


def small_jobs(run, data, out):
    photos = sorted((data / "val").glob("*.jpg"))[:24]
    print(f"--help: {timed('-m', 'tagseg', '--help')[0]} s")
    print(f"one photo, cold start: {timed('-m', 'tagseg', 'predict', run, photos[0], '-o', out / 'one')[0]} s")
    (out / "large").mkdir()
    for photo in photos:
        image = Image.open(photo)
        scale = (12e6 / (image.width * image.height)) ** 0.5
        image.resize((round(image.width * scale), round(image.height * scale))).save(
            out / "large" / photo.name, quality=95
        )
    model, seconds = tagseg.load(run), []
    for inputs in (photos[0], photos, out / "large"):  # The first loads the encoder.
        start = time.perf_counter()
        tagseg.predict(model, inputs, out / "masks")
        seconds.append(time.perf_counter() - start)
    print(f"12-megapixel photos: {seconds[2] / seconds[1]:.2f} times a small one's time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="SET")
    parser.add_argument("baseline", type=Path, metavar="BASELINE")
    parser.add_argument("--presets", nargs="*", default=["default", "fast"])
    parser.add_argument("--photos-a-class", type=int)
    args = parser.parse_args()
    tags = read_table(args.data / "train" / "tags.csv")
    tags = few_photos(tags, args.photos_a_class) if args.photos_a_class else tags
    with TemporaryDirectory() as scratch:
        table = write_table((out := Path(scratch)) / "tags.csv", tags)
        _, peak, printed = timed(args.baseline, table, args.data / "val", out / "baseline")
        encode, learn, mask = map(float, re.findall(r"([\d.]+) s", printed))
        baseline = {"photo": encode + mask, "fit": len(tags) * (encode + mask) + learn}
        baseline["new"] = sum(1 for _ in (args.data / "val").glob("*.jpg"))
        miou = tagseg.evaluate(out / "baseline" / "val", args.data / "truth" / "val")["miou"]
        print(f"baseline: fit {baseline['fit']:.0f} s, {peak} GB, {1000 * (encode + mask):.0f} ms, {miou:.1f} mIoU")
        for preset in args.presets:
            one_preset(preset, args.data, tags, baseline, out)
        if args.presets:
            small_jobs(out / args.presets[0], args.data, out)


if __name__ == "__main__":
    main()
