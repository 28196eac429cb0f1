import pytest

from tests.support.installation import Installation


@pytest.fixture
def new_installation(tmp_path_factory):
    made = []

    def new_installation(**variables):
        made.append(Installation(tmp_path_factory.mktemp("installation"), **variables))
        return made[-1]

    yield new_installation
    for installation in made:
        installation.close()
