import gc
import os

import pytest
import torch

import tagseg.parallel.threads  # noqa: F401  It counts the cores when it is imported.

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_collection_finish():
    """Each core has a test process of its own, and the collector need not walk the imported modules."""
    torch.set_num_threads(1)
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's feature cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAGSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("TAGSEG_CACHE_GB", raising=False)
        yield
