"""A form whose code asks for one value after another. Each call adds a control, and gives that control's value."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

Value = TypeVar("Value")
Options = Mapping[str, str] | Iterable[str]  # values, with their texts if those differ

MAIN, MORE = "", "More options"
_MISSING = {"select": "Choose one.", "ticks": "Tick at least one."}


class Guess(NamedTuple):
    values: Sequence[str] = ()
    reason: str = ""  # it is shown for as long as the control has these values
    is_doubt: bool = False


NO_GUESS = Guess()


@dataclass
class Control:
    kind: Literal["select", "radio", "ticks", "text", "lines", "date", "upload"]
    name: str
    label: str
    hint: str = ""
    fills: Sequence[str] = ()  # pointers to the request's fields that it sets, so that a refusal finds it
    is_needed: bool = False
    empty: str | None = "none"  # the text of a select's choice of nothing, if it has one
    placeholder: str = ""
    span: tuple[float, float] | None = None  # of a slider beside a number
    options: dict[str, str] = field(default_factory=dict)
    values: Sequence[str] = ()
    guess: Guess = NO_GUESS
    problem: str = ""
    is_named: bool = False  # by a refusal of another control

    @property
    def reason(self) -> str:
        return self.guess.reason if set(self.values) == set(self.guess.values) else ""


@dataclass
class Part:
    title: str
    controls: list[Control] = field(default_factory=list)

    @property
    def place(self) -> int:
        return (self.title != MAIN) + (self.title == MORE)

    @property
    def is_open(self) -> bool:
        return any(each.problem or each.is_named or each.reason for each in self.controls)


class Form:
    def __init__(self, chosen: Mapping[str, Sequence[str]], is_sent: bool = False) -> None:
        """`chosen` has the controls that the reader has set. Until the form `is_sent`, none is missing."""
        self.chosen, self._is_sent = chosen, is_sent
        self.parts: dict[str, Part] = {}
        self.controls: dict[str, Control] = {}
        self.problem = ""  # that belongs to no control
        self.part(MAIN)

    def part(self, title: str) -> None:
        """Later controls go there. All parts but `MAIN` are folded."""
        self._part = self.parts.setdefault(title, Part(title))

    @property
    def is_valid(self) -> bool:
        return not (self.problem or any(control.problem for control in self.controls.values()))

    def peek(self, name: str, options: Iterable[str], guess: Guess = NO_GUESS) -> str | None:
        """What a select that is yet to come will hold."""
        chosen = self.chosen.get(name, ())
        return next(iter(chosen if chosen and chosen[0] in ("", *options) else guess.values), "") or None

    def _add(self, control: Control, values: Sequence[str]) -> Sequence[str]:
        control.values, control.fills = values, control.fills or [f"/{control.name}"]
        self._part.controls.append(control)
        self.controls[control.name] = control
        if control.is_needed and not values:
            self.need(control.name, _MISSING.get(control.kind, "Fill this in."))
        return values

    def need(self, name: str, problem: str) -> None:
        """Says what a control lacks, once the form is sent."""
        if self._is_sent:
            self.controls[name].problem = problem

    def select(self, name: str, label: str, options: Options, **more: Any) -> str | None:
        control = Control(more.pop("kind", "select"), name, label, options=_with_texts(options), **more)
        value = self.peek(name, control.options, control.guess)
        if value is None and control.empty is None:
            value = next(iter(control.options))
        self._add(control, [value] if value else [])
        return value

    def one_of(self, name: str, label: str, options: Options, **more: Any) -> str:
        """The first option, unless another is guessed or chosen."""
        return self.select(name, label, options, empty=None, **more) or ""

    def switch(self, name: str, label: str, **more: Any) -> bool:
        return bool(self.select(name, label, ["yes"], empty="no", **more))

    def ticks(self, name: str, label: str, options: Options, **more: Any) -> list[str]:
        control = Control("ticks", name, label, options=_with_texts(options), **more)
        ticked = set(self.chosen.get(name, control.guess.values))
        if ticked - {""} and ticked.isdisjoint(control.options):  # they were for other choices above
            ticked = set(control.guess.values)
        return list(self._add(control, [value for value in control.options if value in ticked]))

    def typed(self, name: str, label: str, read: Callable[[str], Value], **more: Any) -> Value | None:
        """`read` raises a `ValueError` that says how to write the value."""
        control = Control(more.pop("kind", "text"), name, label, **more)
        text = next(iter(self.chosen.get(name, control.guess.values)), "").strip()
        self._add(control, [text] if text else [])
        try:
            return read(text) if text else None
        except ValueError as error:
            control.problem = str(error)
            return None

    def upload(self, name: str, label: str) -> None:
        """A new dataset, which then is the value of the select `name`."""
        self._add(Control("upload", f"{name}:file", label), [])


def _with_texts(options: Options) -> dict[str, str]:
    return dict(options) if isinstance(options, Mapping) else {value: value for value in options}
