"""Says in plain words what a repair to a text shows to have been wrong with it."""

import re
import unicodedata
from difflib import get_close_matches
from typing import NamedTuple

from ..diagnostics import Diagnostic, listing, suggestion
from ..parser import RESERVED
from ..source import Span
from .habits import Habit
from .reader import CLOSER, END, PLACES, STRAY, Lexer, State, Token, beginning, kinds

_OPENER = {closer: opener for opener, closer in CLOSER.items()}
_CONDITIONAL = "a choice of values has all three parts: `if x > 0 then 1 else 0`"
_EXAMPLES = {
    "type": "type Side = {left, right}",
    "param": "param kick: 0..10 = 3",
    "define": "define double(x: real) = 2 * x",
    "entity": "entity mobile { ... }",
    "attribute": "attribute speed: 0..10 = 0",
    "motor": "motor move: {down, still, up} = still",
    "rule": "rule friction { ... }",
    "trigger": "trigger pulled { ... }",
    "emit": "emit sight.moving = speed > 0",
    "sense": "sense near = distance < 3",
    "link": "link ribbon: baby.height -> mobile.pulled",
    "gamma": "gamma baby = operant(reward: moving)",
    "measure": "measure kicks = sum(baby.kicking) per 6 steps",
    "phase": "phase training for 150 steps { ... }",
    "factor": "factor age { young { ... } old { ... } }",
    "sweep": "sweep kick = {1, 3, 5}",
    "claim": 'claim "it learns": late > early by paired t test',
    "test": 'test "it starts at rest" { ... }',
    "let": "let target = place + speed",
    "next": "next speed = speed - 1",
    "set": "set kick = 5",
    "if": "if speed > 0 { ... } else { ... }",
    "for": "for limb in Limb { ... }",
    "repeat": "repeat 3 times { ... }",
}
_NARROWER_HOMES = {
    "phase": "inside `protocol { ... }`",
    "next": "among the statements of a rule, action or trigger",
    "reset": "inside a `trial`",
    "expect": "inside a `test`",
    "step": "inside a `test`",
    **dict.fromkeys(("cut", "tie", "freeze", "thaw", "brief"), "inside the `protocol` or a `test`"),
}
"""The grammar takes these in any block, but the checker does not."""
_OPENINGS = {
    "entity": "",
    "attribute": "entity x {",
    "memory": "mechanism x {",
    "layer": "view x {",
    "let": "protocol {",
}


class Repair(NamedTuple):
    """Puts `tokens` in place of the text from `token` up to `end`."""

    state: State
    token: Token
    end: int
    tokens: tuple[Token, ...]
    cost: int
    habit: tuple[Habit, re.Match[str]] | None = None

    @property
    def text(self) -> str:
        return self.tokens[0].text if self.tokens else ""


def explain(repair: Repair, rivals: list[Repair], lexer: Lexer) -> Diagnostic:
    """`rivals` are the repairs at the same place that do as well, this one first."""
    state, token, new = repair.state, repair.token, repair.text
    span = lexer.span(token)
    if repair.habit:
        habit, found = repair.habit
        ours = habit.mended(found).strip()
        label = f"write `{ours}`" if ours else "remove this"
        span = Span(lexer.source, token.start, min(repair.end, lexer.line_end(token.start)))
        return Diagnostic(habit.code, found.expand(habit.message), span, label, habit.hint)
    if repair.end == token.start:
        return _missing(repair, rivals, lexer)
    if token.kind == STRAY:
        return unexpected(state, token, lexer)
    if is_reserved_name(repair):
        message = f"`{token.text}` is a reserved word, so it cannot be a name"
        hint = f"the reserved words are {', '.join(sorted(RESERVED))}"
        return Diagnostic("reserved-word", message, span, f"try `{token.text}_`", hint)
    if new and nearest(token.text, [new]):
        message = f"`{token.text}` is not a keyword"
        message = f"{_quoted(token)} cannot stand here" if token.text in kinds() else message
        return Diagnostic("syntax", message, span, f"did you mean `{new}`?")
    if not new and token.text in CLOSER:
        message = f"this `{token.text}` is never closed"
        return Diagnostic("unclosed", message, span, f"remove it, or add a `{CLOSER[token.text]}`")
    if not new and token.text in _OPENER:
        message = f"this `{token.text}` has no `{_OPENER[token.text]}` to close"
        return Diagnostic("unclosed", message, span, "remove it")
    if not new:
        message = f"{_quoted(token)} cannot stand here"
        return Diagnostic("syntax", message, span, "remove it?", _example(state))
    if token.text in _OPENER and new in _OPENER and (opener := state.frame.opener):
        message = f"`{opener.text}` is closed by `{new}`, not `{token.text}`"
        related = ((lexer.span(opener), "opened here"),)
        return Diagnostic("unclosed", message, span, f"write `{new}`", related=related)
    if state.stack.begins(repair.tokens[0].kind):
        return _bad_start(state, token, lexer)
    wanted = _wanted(rivals)
    message = f"expected {wanted}, but found {_quoted(token)}"
    return Diagnostic("syntax", message, span, f"expected {wanted}", _example(state, new))


def is_reserved_name(repair: Repair) -> bool:
    replaced = repair.end > repair.token.start and repair.token.text in RESERVED
    return replaced and [token.kind for token in repair.tokens] == ["NAME"]


def nearest(word: str, spellings: list[str]) -> str:
    """The keyword among these that a word may be a slip for, or nothing."""
    keywords = [each for each in spellings if each in kinds() and each.isidentifier()]
    word = word[:40].casefold()
    jumbled = [each for each in keywords if sorted(each) == sorted(word)]
    return next(iter(jumbled or get_close_matches(word, keywords, n=1, cutoff=0.7)), "")


def _missing(repair: Repair, rivals: list[Repair], lexer: Lexer) -> Diagnostic:
    state, token, new = repair.state, repair.token, repair.tokens[0]
    last, opener = state.last, state.frame.opener
    trails = last.text and new.line != token.line
    span = lexer.span(last if trails else token)
    if new.text in _OPENER and opener:
        message = f"this `{opener.text}` is never closed"
        if opener.line == last.line:
            label = f"add {'another' if new.text == last.text else 'a'} `{new.text}`"
            label += f" after {_quoted(last)}"
            return Diagnostic("unclosed", message, lexer.span(opener), label)
        below = lexer.line_end(last.end) + 1
        if new.line != last.line and last.line + 1 < token.line and below <= token.start:
            span = Span(lexer.source, below, below)
        message = f"a `{new.text}` is missing"
        related = ((lexer.span(opener), f"this `{opener.text}` is never closed"),)
        label = f"add `{new.text}` {'after this' if trails and span.text else 'here'}"
        return Diagnostic("unclosed", message, span, label, related=related)
    if state.stack.begins(new.kind):
        words = listing(
            sorted(r.text for r in rivals if r.state.stack.begins(r.tokens[0].kind)), "or"
        )
        message = f"a keyword is missing before {_quoted(token)}"
        return Diagnostic("syntax", message, lexer.span(token), f"start with {words}")
    wanted = _wanted(rivals)
    message = f"{wanted} is missing " + (
        f"after {_quoted(last)}" if trails else f"before {_quoted(token)}"
    )
    label = f"expected {wanted} {'after' if trails else 'before'} this"
    return Diagnostic("syntax", message, span, label, _example(state, new.text))


def _wanted(rivals: list[Repair]) -> str:
    """What any of the repairs would put in, in a few words."""
    first = rivals[0]
    words = [repair.text for repair in rivals if len(repair.tokens) == 1]
    if len(first.tokens) > 1:
        return f"`{first.text}` with its value"
    if first.tokens[0].kind in ("NAME", "NUMBER", "TEXT"):
        return _kind_of_word(first.state)
    if "+" in words and "*" in words and first.text not in CLOSER.values():
        others = [word for word in words[:1] if word in (",", "=", ":", "..", "->", "then")]
        return "".join(f"`{word}` or " for word in others) + "an operator such as `+`"
    likeliest = dict.fromkeys(repair.text for repair in rivals if repair.cost == first.cost)
    if "steps" in likeliest:
        periods = ["phase", "run"] * ("measure" in first.state.frame.words())
        return listing([word for word in ("steps", "trials", *periods) if word in likeliest], "or")
    return listing(list(likeliest)[:4], "or")


def _kind_of_word(state: State) -> str:
    accepts = state.stack.accepts
    if accepts("NUMBER"):
        return "a value"
    return "a name" if accepts("NAME") else "text in double quotes" if accepts("TEXT") else ""


def unexpected(state: State, token: Token, lexer: Lexer) -> Diagnostic:
    """The message for a token that no small repair explains."""
    span, opener = lexer.span(token), state.frame.opener
    if token.kind == STRAY:
        name = unicodedata.name(token.text, f"U+{ord(token.text):04X}").lower()
        shown = f"`{token.text}`" if token.text.isprintable() else "an invisible character"
        return Diagnostic("syntax", f"{shown} ({name}) means nothing in a spec", span, "remove it")
    outdented = token.line != state.last.line and token.indent <= state.frame.margin
    if opener and (token.kind == END or (outdented and state.complete and homes(token))):
        message = f"this `{opener.text}` is never closed"
        label = f"it should be closed before {_quoted(token)}"
        return Diagnostic("unclosed", message, lexer.span(opener), label)
    if any(state.stack.begins(kinds()[word]) for word in state.stack.expected()):
        if token.line != state.last.line or state.last is opener:
            return _bad_start(state, token, lexer)
        message = f"{_quoted(token)} cannot follow {_quoted(state.last)}"
        return Diagnostic("syntax", message, span, "", _example(state))
    words = state.stack.expected()
    wanted = _kind_of_word(state) or (listing(words, "or") if len(words) < 5 else "")
    if token.kind == END or (token.line != state.last.line and token.indent <= state.last.indent):
        message = "this is not finished" if state.last.text else "there is nothing here"
        label = f"expected {wanted or 'more'} after this"
        return Diagnostic("syntax", message, lexer.span(state.last), label, _example(state))
    label = f"expected {wanted}" if wanted else ""
    return Diagnostic("syntax", f"{_quoted(token)} cannot stand here", span, label, _example(state))


def homes(token: Token) -> list[str]:
    """The places where this word begins a declaration or a statement."""
    found = []
    for place, opening in _OPENINGS.items():
        stack = beginning("spec").stack
        for word in opening.split():
            stack = stack.after(kinds().get(word, "NAME")) or stack
        if stack.begins(token.kind):
            found.append(PLACES[place])
    return found


def _bad_start(state: State, token: Token, lexer: Lexer) -> Diagnostic:
    span = lexer.span(token)
    if token.text == "world":
        return Diagnostic("syntax", "`world` comes once, before everything else", span)
    if state.stack.begins(token.kind):
        message = f"this `{token.text}` is not complete"
        return Diagnostic("syntax", message, span, hint=_written(token.text))
    if places := homes(token):
        label = f"it belongs {_NARROWER_HOMES.get(token.text) or ', or '.join(places)}"
        return Diagnostic("syntax", f"`{token.text}` cannot stand here", span, label)
    words = [word for word in state.stack.expected() if state.stack.begins(kinds()[word])]
    usual = [word for word in _EXAMPLES if word in words and word != "phase"] or words
    hint = f"a line here starts with a keyword, such as {listing(usual[:6], 'or')}"
    message = f"a line cannot start with {_quoted(token)} here"
    return Diagnostic("syntax", message, span, suggestion(token.text[:40], words), hint)


def unclosed_quote(quote: Token, lexer: Lexer) -> Diagnostic:
    hint = 'text starts and ends with `"`, on one line'
    return Diagnostic("unclosed", 'this `"` has no partner', lexer.span(quote), hint=hint)


def _example(state: State, wanted: str = "") -> str:
    if wanted in ("then", "else"):
        return _CONDITIONAL
    return _written(state.frame.first.text) if state.frame.first else ""


def _written(word: str) -> str:
    return f"`{word}` is written like this: `{_EXAMPLES[word]}`" if word in _EXAMPLES else ""


def _quoted(token: Token) -> str:
    if token.kind in (END, "TEXT", "ROW"):
        return {END: "the end", "TEXT": "text in quotes", "ROW": "a map row (`|`)"}[token.kind]
    return f"`{token.text}`" if len(token.text) <= 40 else f"`{token.text[:37]}...`"
