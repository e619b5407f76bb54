import pytest
from twins import TWINS


def each_twin(side):
    def marks(twin):
        return [pytest.mark.xfail(reason=twin.gap[side], strict=True)] if side in twin.gap else []

    return pytest.mark.parametrize("twin", [pytest.param(twin, id=twin.name, marks=marks(twin)) for twin in TWINS])


@each_twin("faulty")
def test_the_faulty_program_is_reported(twin, assert_findings):
    assert "# expect: " in twin.program
    assert_findings(twin.faulty)


@each_twin("safe")
def test_its_safe_twin_is_not(twin, assert_findings):
    assert_findings(twin.safe)
