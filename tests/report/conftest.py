import pytest
from browsers import PROGRAMS, watched

from tagseg.report import write_report


@pytest.fixture(scope="session", params=PROGRAMS)
def tab(request, tmp_path_factory):
    with watched(request.param, tmp_path_factory.mktemp("downloads")) as opened:
        yield opened


@pytest.fixture
def show(tab):
    """Opens a run's report, and fails the test if the page throws, alerts or asks the network for anything."""
    page, faults = tab

    def open_report(run, dataset, view="fixes"):
        write_report(run, dataset)
        moved = run.rename(run.with_name(f"{run.name}-renamed"))
        page.browser.get(url := f"{(moved / 'report.html').as_uri()}#{view}")
        # After a download, Firefox's driver may come back before the next page is there.
        loaded = "return document.readyState === 'complete' && location.href"
        page.wait(lambda: page.browser.execute_script(loaded) == url)
        return page

    faults.clear()
    yield open_report
    page.browser.get("about:blank")
    assert not faults
