import numpy as np
import pytest
import uproot
from sklearn.metrics import roc_auc_score

import evalserve
from evalserve_service.tables import root_trees

RNG = np.random.default_rng(0)
CLASS, WEIGHT = RNG.integers(0, 2, 500, np.int32), RNG.uniform(0.5, 2, 500).astype(np.float32)
BDT = RNG.normal(0.5 - CLASS).astype(np.float32)
ROLES = {"labels": "classID", "positive_label": 0, "scores": "BDT", "weights": "weight"}


@pytest.fixture
def path(tmp_path):
    """As TMVA writes it, with a branch of vectors besides."""
    branches = {"classID": CLASS, "weight": WEIGHT, "BDT": BDT, "hits": RNG.random((500, 3))}
    with uproot.recreate(tmp_path / "tmva.root") as file:
        for name in ("dataset/TestTree", "dataset/TrainTree"):
            file.mktree(name, branches)
    return tmp_path / "tmva.root"


@pytest.mark.parametrize("sheet", ["dataset/TestTree", "TestTree"])
def test_a_tree_is_read(path, sheet):
    result = evalserve.evaluate(data=path, read_options={"sheet": sheet}, **ROLES)
    assert result.metric("roc_auc").value == pytest.approx(roc_auc_score(CLASS == 0, BDT, sample_weight=WEIGHT))


def test_refusals(path, monkeypatch):
    for data, sheet, words in [
        (path, None, "several trees"),
        (path, "x", "no tree 'x'"),
        (path.read_bytes()[:-900], "TestTree", "cut short"),
    ]:
        with pytest.raises(evalserve.InvalidInput, match=words):
            evalserve.evaluate(data=data, read_options={"sheet": sheet}, **ROLES)
    monkeypatch.setattr(root_trees, "find_spec", lambda name: None)
    with pytest.raises(evalserve.InvalidInput, match=r"pip install '.\[root\]'"):
        evalserve.evaluate(data=path, **ROLES)
