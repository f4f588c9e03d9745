"""A tree of a ROOT file, which uproot reads."""

import io
from importlib.util import find_spec

import pyarrow as pa

from evalserve_service.schemas.datasets import ReadAs
from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.columnar import found_in
from evalserve_service.tables.found import Found, check_shape, refusing_damage

ROOT = b"root\0"


def _chosen(trees: list[str], sheet: str | None) -> str:
    """A tree may be named without its folder."""
    meant = [name for name in trees if sheet in (None, name)] or [name for name in trees if name.endswith(f"/{sheet}")]
    if len(meant) == 1:
        return meant[0]
    if not trees:
        raise InvalidRequest("The ROOT file holds no tree.", "/file")
    fault = "holds several trees" if meant else f"has no tree {quoted(sheet)}"
    raise InvalidRequest(f"The ROOT file {fault}. Set the read option sheet to one of {listed(trees)}.", "/sheet")


def read_root(content: bytes, sheet: str | None, limits: Limits) -> Found:
    """The branches that have one number, flag or text in each entry."""
    if find_spec("uproot") is None:
        raise InvalidRequest("A ROOT file needs the extra root: pip install '.[root]', in evalserve's folder.", "/file")
    import uproot

    with refusing_damage("ROOT"), uproot.open(io.BytesIO(content)) as file:
        if file.file.fEND > len(content):
            raise EOFError(f"it has {len(content):,} of {file.file.fEND:,} bytes")
        trees = file.keys(filter_classname=["TTree", "TNtuple", "TNtupleD"], cycle=False)
        tree, columns = file[name := _chosen(list(dict.fromkeys(trees)), sheet)], {}
        check_shape(tree.num_entries, len(tree.keys()), limits)
        for key, branch in tree.iteritems():
            if isinstance(kind := branch.interpretation, uproot.AsStrings):
                columns[key] = pa.array(branch.array(library="np").tolist(), pa.string())
            elif isinstance(kind, uproot.AsDtype) and not (kind.inner_shape or kind.from_dtype.names):
                columns[key] = pa.array(branch.array(library="np"))
        return found_in(pa.table(columns), ReadAs(format="root", sheet=name, sheets=trees), limits)
