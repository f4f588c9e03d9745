from tests.validation.conftest import one_thread as one_thread
