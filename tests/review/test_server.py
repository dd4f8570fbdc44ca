import os
import select
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import httpx2
import pytest

from tagseg import TagsegError
from tagseg.review import review
from tagseg.review.server import listen

HOME = "http://127.0.0.1:8000"


def test_only_its_own_page_is_answered(tab, run):
    page = tab(run)
    decision = [{"kind": "tag", "photo": 0, "tag": 0, "present": True}]
    for headers in ({"host": "example.org:8000"}, {"origin": "http://127.0.0.1:8001"}, {"origin": "null"}):
        assert page.client.post(f"{page.run}/decisions", json=decision, headers=headers).status_code == 403
    for path in ("/", "/api/state", "/toke/api/state", "/é/", "/docs"):
        assert page.client.get(HOME + path).status_code == 403
    for path in ("/token/%2e%2e/server.py", f"/token/api/{page.run}/photos/6/picture", "/token/openapi.json"):
        assert page.client.get(HOME + path).status_code == 404
    assert page.state()["revision"] == 0
    assert page.client.post(f"{page.run}/decisions", json=decision, headers={"origin": HOME}).status_code == 200
    shown = page.client.get(f"{HOME}/token")
    assert "<title>" in shown.text and shown.headers["content-security-policy"].startswith("default-src 'none'")


def test_it_listens_on_loopback_and_a_busy_port_is_named(run):
    with listen(0) as taken:
        host, port = taken.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(TagsegError, match=f"port {port}: .* --port"):
            review(run, port=port, browser=False)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_killed_server_loses_nothing_and_an_interrupted_one_leaves_its_files_whole(run, request):
    port, code = 0, "import signal, tagseg.cli; signal.signal(2, signal.default_int_handler); tagseg.cli.main()"
    for photo, ending in ((4, signal.SIGKILL), (5, signal.SIGINT)):
        command = [sys.executable, "-c", code, "review", run, "--port", str(port), "--no-open"]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        request.addfinalizer(server.kill)
        assert select.select([server.stdout], [], [], 60)[0]
        port = urlsplit(address := server.stdout.readline().split()[-1]).port
        with httpx2.Client(base_url=f"{address}api/", trust_env=False, timeout=60) as client:
            decision = {"kind": "tag", "photo": photo, "tag": 1, "present": True}
            saved = client.post(f"{client.get('state').json()['run']}/decisions", json=[decision]).json()
            server.send_signal(ending)
            server.communicate(timeout=60)
    assert (saved["ids"], server.returncode) == ([2], 0)
    table = (run.with_name("run-review") / "tags-corrected.csv").read_text()
    assert "4.png,stripes,,stripes" in table and "5.png,stripes,,stripes" in table
