from tests.fitting.conftest import one_thread as one_thread
