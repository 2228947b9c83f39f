import pickle

import pytest

from tokentrie import DeadlineError, PromptTooLongError, UnsupportedSchemaError


@pytest.mark.parametrize(
    "error",
    [PromptTooLongError(9, 8), UnsupportedSchemaError("not", "$"), DeadlineError("late", "{")],
)
def test_errors_can_leave_a_worker_process(error):
    twin = pickle.loads(pickle.dumps(error))
    assert (type(twin), str(twin), vars(twin)) == (type(error), str(error), vars(error))
