import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's feature cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAGSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("TAGSEG_CACHE_GB", raising=False)
        yield
