import pytest

from tests.vm import debian, image
from tests.vm.guest import Guest


@pytest.fixture(scope="session")
def guest():
    disk = debian.BUILD / "disk"
    machine = Guest(image.build(disk), disk)
    try:
        machine.power_on()
        yield machine
    finally:
        machine.power_off()
        disk.unlink()
