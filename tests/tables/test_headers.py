"""Files with and without a header, and columns parted by spaces."""

import numpy as np
import pytest
from sklearn import datasets

from evalserve_service.schemas.errors import InvalidRequest
from harness.sample_files import CSV, TABLE, read, workbook, written

WITHOUT = {
    "mixed": CSV.partition("\n")[2],
    "padded": "31, clerk, 40, no\n45, nurse, 38, yes\n28, pilot, 20, no\n",
    "a gap": "1,?,3.5\n0,2,1.5\n1,4,2.5\n",
    "rising": "0,0.3,0.7\n1,0.6,0.4\n0,0.2,0.8\n",
    "words": "cat,dog\ndog,dog\ncat,cat\n",
    "letters": "p,x,s,n\ne,x,s,y\ne,b,s,w\np,x,y,w\n",
    "names and numbers": "Ann,61,1\nBob,45,0\nCyd,52,1\n",
    "ids and dates": "r1,2024-01-31,yes\nr2,2024-02-01,no\nr3,2024-02-02,no\n",
    "years of birth": "Ann,1990,2005\nBob,1985,2011\nCyd,1971,1999\n",
    "a class and its scores": "cat,0.1,0.3,0.6\ndog,0.2,0.7,0.1\ncat,0.8,0.1,0.1\n",
    "aligned": " 1   0.10  a\n10   0.30  b\n 2   0.35  a\n",
    "spaces and a tab": '18.0   8   307.0\t"chevy malibu"\n15.0   8   350.0\t"buick"\n9.0    4    97.0\t"vw"\n',
    "a name and rising numbers": "alice,3,45,52000\nbob,1,31,48000\ncyd,7,58,61000\n",
    "a class and free text": "ham\tGo until then\nham\tOk\nspam\tFree entry\nham\tSee you\n",
    "one column": "0.25\n0.5\n0.75\n",
}


@pytest.mark.parametrize("form", WITHOUT)
@pytest.mark.parametrize("above", ["", "# Exported\n"])
def test_a_first_row_of_data_is_refused_until_header_is_set(form, above):
    content, rows = WITHOUT[form], WITHOUT[form].count("\n")
    if above and form == "one column":
        assert read(above + content).shape == (rows, 1)
        return
    with pytest.raises(InvalidRequest, match="header to false"):
        read(above + content)
    table = read(above + content, header=False)
    assert (table.height, table.columns) == (rows, [f"column {i + 1}" for i in range(table.width)])
    assert read(content, header=True).shape == (rows - 1, table.width)


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer])
def test_no_row_of_real_data_passes_for_a_header(load):
    data = load()
    lines = [",".join([*map(str, x), data.target_names[y]]) for x, y in zip(data.data, data.target, strict=True)]
    for first in range(0, len(lines) - 5, 7):
        with pytest.raises(InvalidRequest, match="header to false"):
            read("\n".join(lines[first:]))


def test_a_workbook_without_a_header():
    content = workbook(2, 1, data=TABLE.rows())
    with pytest.raises(InvalidRequest, match=r"Line 3 .* header"):
        read(content)
    assert read(content, header=False).rows() == TABLE.rows()


def test_row_numbers_stay_in_a_file_without_a_header():
    assert read("1,0.5,\n2,0.1,\n3,0.2,\n", header=False).to_dict(as_series=False)["column 1"] == [1, 2, 3]


@pytest.mark.parametrize(
    "content",
    [
        "region,2023,2024\nnorth,1.5,2.5\nsouth,3.5,1.25\n",
        "region,2024,2023\nnorth,1500,2500\nsouth,3500,1250\n",
        "2022,2023,2024\n1,5,2\n3,1,2\n",
        "400.5,410.5,420.5\n0.1,0.2,0.3\n0.2,0.1,0.4\n",
        "item,0.1,0.5,0.9\nx,0.2,0.4,0.8\ny,0.1,0.5,0.7\n",
        "y,0,1\n1,0.2,0.8\n0,0.9,0.1\n",
        "1,2,3\n0.5,0.2,0.3\n0.1,0.8,0.1\n",
        "label,-1,1\na,0.0,0.9\nb,0.1,0.8\n",
        "0,1,y\n0.2,0.8,a\n0.9,0.1,b\n",
        "truth,call\ncat,dog\ndog,dog\n",
        "label,note\nlabel,x\nother,y\n",
        "shop,2024-01,2024-02\na,1,2\nb,3,4\n",
        "# of rooms,price\n3,1.5\n4,2.5\n",
    ],
)
def test_a_header_may_hold_numbers(content):
    table = read(content)
    assert (table.columns, table.height) == (content.partition("\n")[0].split(","), 2)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("fmt", ["%.18e", "%g", "%8.3f"])
def test_numpy_savetxt(delimiter, fmt):
    values = np.array([[0, 0.125], [1, 0.75], [1, -0.5]])
    header = f"Made by a model\ny{delimiter}s"
    table = read(written(lambda file: np.savetxt(file, values, fmt, delimiter, header=header)))
    assert (table.columns, table.rows()) == (["y", "s"], list(map(tuple, values)))


@pytest.mark.parametrize(
    "content",
    [
        "full name\nAnn Lee\nBob Ray\n",
        "risk group\nStage 1\nStage 2\n",
        "true label\n1 star\n2 stars\n",
        "mass\n1.5 kg\n2.5 kg\n",
        "day\n5 May 2024\n6 May 2024\n",
    ],
)
def test_words_with_spaces_are_one_column(content):
    assert read(content).shape == (2, 1)


def test_between_single_spaces_a_cell_may_be_empty():
    assert read("a b c\n1  3\n4 5 6\n", separator=" ").rows() == [(1, None, 3), (4, 5, 6)]


@pytest.mark.parametrize("first", ["a,,", ",,cat", "#ff0000,1,"])
def test_without_a_header_a_first_row_with_gaps_stays(first):
    assert read(f"{first}\nb,1,2\nc,3,4\nd,5,6\n", header=False).height == 4


@pytest.mark.parametrize("header", ["y,s", "run 3, fold 2\ny s"])
def test_savetxts_comments_are_no_data(header):
    content = written(lambda file: np.savetxt(file, [[0, 0.5], [1, 0.25]], header=header, footer="end"))
    assert read(content).to_dict(as_series=False) == {"y": [0, 1], "s": [0.5, 0.25]}
    assert read(content, header=False).rows() == [(0, 0.5), (1, 0.25)]


def test_a_name_with_a_space_does_not_shift_the_others():
    with pytest.raises(InvalidRequest, match="does not stand above"):
        read("   y  p cat\n0  1    0.9\n1  0    0.2\n2  1    0.7\n")
