import pytest


@pytest.fixture(autouse=True, scope="session")
def record_of_trust(tmp_path_factory):
    """Keep what the tests train out of the real home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CURRICULUM_GYM_HOME", str(tmp_path_factory.mktemp("home")))
        yield
