"""Downloads, from a stand-in for the hub on this machine."""

import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants

from tagseg.backbones.scene import Scene
from tagseg.backbones.weights import Weights
from tagseg.errors import TagsegError
from tagseg.methods.crf.backbones import backbone

REVISION = "a" * 40


@pytest.fixture
def seen(tmp_path, monkeypatch):
    """Each request's token, and what hf_xet would have read of telemetry at that moment."""
    seen = set()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            seen.add((self.headers["Authorization"], os.environ.get("HF_HUB_DISABLE_TELEMETRY")))
            self.send_response(200)
            for header in {"ETag": '"e"', "X-Repo-Commit": REVISION, "Content-Length": "2"}.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"ok")

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 60)
        monkeypatch.setenv("HF_TOKEN", "hf_made_up")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY", raising=False)
        yield seen
        server.shutdown()


def test_our_downloads_send_no_token_and_the_users_own_still_do(seen):
    assert Weights("some/weights", REVISION).file().read_bytes() == b"ok"
    assert seen == {(None, "1")}
    huggingface_hub.hf_hub_download("their/weights", "file")
    assert ("Bearer hf_made_up", None) in seen


def test_a_timeout_of_years_does_not_stop_a_download(seen, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 1_500_000_000)
    assert Weights("some/weights", REVISION).file().read_bytes() == b"ok"


def test_timms_downloads_send_no_token(seen, monkeypatch):
    def create_model(name, **_):
        raise RuntimeError(huggingface_hub.hf_hub_download(f"timm/{name}", "model.safetensors"))

    monkeypatch.setitem(sys.modules, "timm", SimpleNamespace(create_model=create_model))
    with pytest.raises(TagsegError, match="timm cannot load"):
        Scene(np.zeros((8, 8, 3), np.uint8)).features(backbone("resnet18", 100).encoder)
    assert seen == {(None, "1")}
