"""The search field of the pages, which takes several words."""

import re

from fastapi import Request

from evalserve_api.run_types import HistoryFilter, RunFilter
from evalserve_service.kinds import KINDS
from evalserve_service.runs.queries import RunChoice

_MOST_WORDS, _SHORTEST_KIND = 10, 4


def words_in(text: str | None) -> list[str]:
    """Pages show a tag as key: value."""
    return re.sub(r":\s+", ":", text or "").split()[:_MOST_WORDS]


class _ByWords(RunChoice):
    def terms(self) -> dict[str, list[str]]:
        """Each word is in the name or a tag, or begins a word of the run's kind."""
        titles = {name: (name, kind.title, *re.split("[ -]", kind.title)) for name, kind in KINDS.items()}
        return {
            word: [name for name, own in titles.items() if any(each.startswith(word.lower()) for each in own)]
            * (len(word) >= _SHORTEST_KIND)
            for word in words_in(self.q)
        }


class RunSearch(RunFilter, _ByWords):
    pass


class HistorySearch(HistoryFilter, _ByWords):
    pass


def tag_filter(request: Request) -> dict[str, object]:
    """A tag without its key can only be searched for."""
    tag = request.query_params.get("tag", "")
    return {"tag": [tag]} if ":" in tag else {"tag": [], **({"q": tag} if tag else {})}
