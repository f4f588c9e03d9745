import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import psutil
import pytest

from evalserve_service.runs.processes.forkserver import READERS
from evalserve_service.runs.processes.overflow import Overflow
from harness.servers import eventually

pytestmark = pytest.mark.slow


def test_a_child_helps_only_while_requests_overlap_and_its_death_costs_nothing():
    here = os.getpid()
    with closing(Overflow(READERS, 1)) as overflow, overflow.request():
        with overflow.request():
            child = eventually(lambda: (pid := overflow.call(os.getpid)) != here and pid)
            with pytest.raises(ZeroDivisionError):
                overflow.call(partial(divmod, 1, 0))
            psutil.Process(child).kill()
            assert overflow.call(os.getpid) == here
            eventually(lambda: overflow.call(os.getpid) not in (here, child))
        assert overflow.call(os.getpid) == here


def test_a_crowd_gets_the_answers_that_one_caller_does(api):
    def result(seed):
        scores = np.random.default_rng(seed).random(200).round(2)
        request = {"labels": [0, 1] * 100, "scores": scores.tolist(), "slices": {"half": ["a"] * 90 + ["b"] * 110}}
        run = api.post("/v1/evaluations", json=request).json()
        return run["result"], run["provenance"], api.get(f"/v1/runs/{run['id']}/predictions").text

    with ThreadPoolExecutor(8) as callers:
        assert list(callers.map(result, list(range(6)) * 10)) == list(map(result, range(6))) * 10
