"""Time writing `report.html` and using it in Chromium, on a made-up run over real photos.

    python benchmarks/report.py PHOTOS --photos 100000 --classes 300

The JPEGs in the folder PHOTOS are repeated through links. Each has three tags, and five rows in the audit.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from tagseg.audit import Finding, write_audit
from tagseg.io.photos import photo_size
from tagseg.io.tags import read_tags
from tagseg.report import write_report
from tagseg.types import Dataset, Photo

SCROLL = """
const [step, done] = arguments, grid = document.querySelector(".grid"), times = [];
requestAnimationFrame(function next(now) {
  grid.scrollTop += step;
  if (times.push(now) <= 180) requestAnimationFrame(next);
  else done(times.slice(1).map((time, k) => time - times[k]));
});
"""
"""Scrolls the photos for 180 frames, and gives the milliseconds between them."""


def make_run(folder: Path, source: Path, count: int, classes: int) -> Dataset:
    random, files = np.random.default_rng(0), sorted(source.glob("*.jpg"))[:count]
    names = tuple(f"class {k:04}" for k in range(classes))
    for k, file in enumerate(files):
        mask = Image.new("L" if classes < 255 else "I;16", photo_size(file))
        ImageDraw.Draw(mask).ellipse((40, 40, mask.width, mask.height), k % classes + 1)
        mask.save(folder / f"{k}.png", compress_level=1)
    for copy in range(-(-count // len(files))):
        (folder / f"copy{copy}").symlink_to(source.resolve())
    photos, tags, findings = [], np.zeros((count, classes), np.int8), []
    with (folder / "photos.csv").open("w") as table:
        columns = (f"{what}:{name}" for what in ("score", "area", "quality") for name in names)
        print("file,source,mask,quality", *columns, sep=",", file=table)
        for row in range(count):
            copy, k = divmod(row, len(files))
            photos.append(photo := Photo(name := f"copy{copy}/{files[k].name}", folder / name))
            tags[row, [k % classes, *random.integers(classes, size=2)]] = 1
            quality = "," * (k % classes) + f"{random.random():.3f}" + "," * (classes - 1 - k % classes)
            figures = f"{random.random():.3f},{'0.0012,' * classes}{'0,' * classes}{quality}"
            print(name, photo.path, f"{k}.png", figures, sep=",", file=table)
            for tag in random.choice(classes, 5, replace=False):
                issue = "wrong" if tags[row, tag] else "missing"
                findings.append(Finding(name, names[tag], issue, 0.02 + 0.98 * random.random() ** 4, (20, 30, 99, 99)))
    write_audit(folder / "audit.csv", findings)
    (folder / "missed.csv").write_text("file,tag\n")
    facts = {"photos": 1, "masks": 1, "quality": 0.5, "precision": 0.5, "recall": 0.5}
    facts |= {"verdict": "check", "basis": "estimated"}
    record = {"method": "fused", "background": True, "photos": count, "classes": dict.fromkeys(names, facts)}
    record |= dict.fromkeys(("blank_masks", "flagged_tags", "flagged_photos"), 0)
    record |= {key: {} for key in ("settings", "versions", "left_out", "skipped")} | {"warnings": [], "options": []}
    (folder / "run.json").write_text(json.dumps(record))
    rows = (f"{p.name},{';'.join(names[k] for k in row.nonzero()[0])}\n" for p, row in zip(photos, tags, strict=True))
    (folder / "tags.csv").write_text("file,tags\n" + "".join(rows))
    return read_tags(folder / "tags.csv", known=names)


def chromium(downloads: Path) -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.add_argument("--headless")
    options.add_argument("--no-sandbox")
    options.add_argument("--window-size=1280,900")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    page = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
    page.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    return page


def thread_time(page: webdriver.Chrome) -> float:
    """The CPU seconds that the page's thread has spent."""
    metrics = page.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")


def scroll(page: webdriver.Chrome, step: int) -> None:
    median, slow = np.percentile(page.execute_async_script(SCROLL, step), [50, 95])
    print(f"{step} pixels a frame: {median:.0f} ms between frames, and {slow:.0f} ms at the 95th percentile")


def use(report: Path) -> None:
    """Print the CPU time that the page's thread spends on each step."""
    with chromium(report.parent) as page:

        def click(place: str) -> None:
            page.execute_script("document.querySelector(arguments[0]).click()", place)

        def download() -> None:
            click("#download")
            WebDriverWait(page, 600).until(lambda _: report.with_name("tags-corrected.csv").exists())

        def pictured(place: str) -> None:
            WebDriverWait(page, 60, 0.02).until(lambda _: page.find_elements("css selector", f"{place} img"))

        def browse() -> None:
            page.get(f"{report.as_uri()}#photos")
            pictured(".tile")
            print(f"{'first pictures':<16}{page.execute_script('return performance.now()') / 1000:6.2f} s by the clock")

        def enlarge() -> None:
            click(".tile")
            pictured(".pane")
            click(".viewer header > :last-child")

        before = 0.0
        for step, act in {
            "open": browse,
            "scroll": lambda: scroll(page, 30),
            "fling": lambda: scroll(page, 20_000),
            "enlarge": enlarge,
            "search": lambda: page.find_element("css selector", ".browser input").send_keys("7"),
            "list the fixes": lambda: click("nav [href='#fixes']"),
            "filter": lambda: click("[name=unsure]"),
            "accept in bulk": lambda: click("[name=accept]"),
            "reject one": lambda: click("#fixes [value=rejected]"),
            "download": download,
        }.items():
            act()
            spent = thread_time(page)
            print(f"{step:<16}{spent - before:6.2f} s")
            before = spent
        print(page.find_element("id", "tally").text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="PHOTOS")
    parser.add_argument("--photos", type=int, default=2000)
    parser.add_argument("--classes", type=int, default=20)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        run = Path(temporary)
        dataset = make_run(run, asked.folder, asked.photos, asked.classes)
        start = time.process_time()
        write_report(run, dataset)
        print(f"{'write':<16}{time.process_time() - start:6.2f} s, {(run / 'report.html').stat().st_size / 1e6:.1f} MB")
        use(run / "report.html")
