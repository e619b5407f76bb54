import pytest
from twins import TWINS

each_twin = pytest.mark.parametrize("twin", TWINS, ids=lambda twin: twin.name)


@each_twin
def test_the_faulty_program_is_reported(twin, assert_findings):
    assert "# expect: " in twin.program
    assert_findings(twin.faulty)


@each_twin
def test_its_safe_twin_is_not(twin, assert_findings):
    assert_findings(twin.safe)
