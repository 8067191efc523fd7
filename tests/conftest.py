import os

import pytest
from harness import BIN


@pytest.fixture
def with_cards(tmp_path_factory):
    """The environment in which a program finds the mock driver, with these cards."""
    driver = BIN.parent / "tests/mock"
    assert (driver / "libcuda.so.1").exists()

    def environment(cards, **settings):
        folder = tmp_path_factory.mktemp("card")
        settings |= {"CARDS": cards, "WARPMAT": BIN / "warpmat", "FOLDER": folder}
        mock = {f"MOCK_{name}": str(value) for name, value in settings.items()}
        return os.environ | mock | {"LD_LIBRARY_PATH": str(driver)}

    return environment
