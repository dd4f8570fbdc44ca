"""Time `tagseg review` on a server of its own, through its API and in Chromium.

    python benchmarks/review.py start PHOTOS --photos 100000 --classes 20
    python benchmarks/review.py use RUN --learn

`start` opens the made-up run of `report.py`. `use` clicks in a copy of a real run, and may then learn again.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import numpy as np
from PIL import Image
from report import chromium, make_run, scroll, thread_time
from selenium.webdriver.support.wait import WebDriverWait

OPENINGS = 3


@contextmanager
def serving(run):
    start, words = time.perf_counter(), [sys.executable, "-m", "tagseg", "review", run, "--no-open"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            with httpx2.Client(base_url=f"{address}api/", trust_env=False, timeout=600) as client:
                name = client.get("state").json()["run"]
                print(f"start: {time.perf_counter() - start:.1f} s")
                yield client, name, address
        finally:
            server.terminate()


def timed(call, path, **options):
    """The seconds until the reply has been read, and the reply."""
    start = time.perf_counter()
    reply = call(path, **options).raise_for_status().json()
    return time.perf_counter() - start, reply


def browse(address, folder):
    """Each opening is a first one: the browser's cache is emptied."""
    with chromium(folder) as page:

        def reached(place):
            find = "return document.querySelector(arguments[0]) && performance.now() / 1000"
            return WebDriverWait(page, 120, 0.05).until(lambda _: page.execute_script(find, place))

        for view, item in (("overview", ".class"), ("photos", ".tile")):
            times = []
            for _ in range(OPENINGS):
                page.get("about:blank")
                page.execute_cdp_cmd("Network.clearBrowserCache", {})
                before = thread_time(page)
                page.get(f"{address}#{view}")
                times.append((reached(item), reached(f"{item} img"), thread_time(page) - before))
            usable, pictured, spent = np.median(times, 0)
            print(f"open {view}: {usable:.2f} s, first picture at {pictured:.2f} s; the page's CPU time {spent:.2f} s")
        before = thread_time(page)
        scroll(page, 30)
        print(f"the page's CPU time a frame: {(thread_time(page) - before) / 180 * 1000:.0f} ms")


def start(asked, run):
    run.mkdir()
    make_run(run, asked.folder, asked.photos, asked.classes)
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"tags": str(run / "tags.csv")}))
    with serving(run) as (client, name, address):
        browse(address, run.parent)
        for part in ("overview", "photos", "fixes", "decisions"):
            print(f"{part}: {timed(client.get, f'{name}/{part}')[0]:.2f} s")
        fixes = [{"kind": "fix", "fix": n, "accept": True} for n in range(min(asked.photos, 1000))]
        print(f"accept {len(fixes)} fixes: {timed(client.post, f'{name}/decisions', json=fixes)[0]:.2f} s")
        print(f"write the files: {timed(client.get, 'command')[0]:.1f} s")


def use(asked, run):
    shutil.copytree(asked.folder, run)
    random, opens, clicks = np.random.default_rng(0), [], []
    with serving(run) as (client, name, _):
        photos, background = client.get(f"{name}/photos").json(), client.get(f"{name}/overview").json()["background"]
        for photo in [row for row, tags in enumerate(photos["tags"]) if tags][: asked.photos]:
            opens.append(timed(client.post, f"{name}/photos/{photo}/open")[0])
            label = photos["tags"][photo][0] + background
            for _ in range(asked.clicks):
                mask = Image.open(BytesIO(client.get(f"{name}/photos/{photo}/mask").content))
                x, y = random.integers(mask.size).tolist()
                # Each click disagrees with the mask, since one that agrees is not spread.
                click = {
                    "photo": photo,
                    "x": x,
                    "y": y,
                    "label": int(not label) if mask.getpixel((x, y)) == label else label,
                }
                seconds, reply = timed(client.post, f"{name}/decisions", json=[{"kind": "click", **click}])
                clicks.append(seconds)
        mark = {"kind": "mark", "photo": photo, "right": True, "version": reply["photos"][str(photo)]["version"]}
        client.post(f"{name}/decisions", json=[mark]).raise_for_status()
        print(f"open: the first {opens[0]:.2f} s, then {np.median(opens[1:]):.2f} s, at {mask.width} x {mask.height}")
        print(f"click: median {np.median(clicks):.3f} s, slowest of {len(clicks)} {max(clicks):.3f} s")
        if asked.learn:
            client.post("learning").raise_for_status()
            waits = []
            while (learning := client.get("state").json()["learning"])["state"] == "running":
                waits.append(timed(client.get, "state")[0])
                time.sleep(0.5)
            print(f"learn on {len(photos['names'])} photos: {learning}; slowest reply meanwhile {max(waits):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    jobs = parser.add_subparsers(required=True)
    for job, counts in ((start, {"photos": 100_000, "classes": 20}), (use, {"photos": 5, "clicks": 8})):
        own = jobs.add_parser(job.__name__)
        own.add_argument("folder", type=Path)
        for option, default in counts.items():
            own.add_argument(f"--{option}", type=int, default=default)
        own.set_defaults(job=job)
    own.add_argument("--learn", action="store_true")
    asked = parser.parse_args()
    with TemporaryDirectory() as temporary:
        asked.job(asked, Path(temporary) / "run")
