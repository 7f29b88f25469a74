import pytest

from braffast.kernels import instruction_set, instruction_sets


@pytest.fixture(params=instruction_sets(), autouse=True, scope="module")
def simd(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BRAFFAST_SIMD", request.param)
        assert instruction_set() == request.param
        yield request.param
