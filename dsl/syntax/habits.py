"""Spellings that people bring from Python, R, NetLogo and word processors, and ours for each.

A habit is reported only where the text does not parse and its replacement does.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from .reader import State


def _anywhere(state: State, line: int) -> bool:
    return True


@dataclass(frozen=True)
class Habit:
    pattern: str
    """Matched at the start of a token."""
    replacement: str | Callable[[re.Match[str]], str]
    message: str
    hint: str = ""
    applies: Callable[[State, int], bool] = _anywhere
    """Given the state before that token, and its line."""
    code: str = "foreign-spelling"

    def match(self, text: str, start: int, end: int) -> re.Match[str] | None:
        return re.compile(self.pattern).match(text, start, end)

    def mended(self, found: re.Match[str]) -> str:
        ours = self.replacement
        return found.expand(ours) if isinstance(ours, str) else ours(found)


def _starts_statement(state: State, line: int) -> bool:
    return state.last.line != line or state.last.text in ("{", ";")


def _in_world(state: State, line: int) -> bool:
    return _starts_statement(state, line) and not _in_experiment(state, line)


def _in_experiment(state: State, line: int) -> bool:
    words = {*state.frame.words()} & {"protocol", "trial", "test", "factor"}
    return _starts_statement(state, line) and (bool(words) or state.frame.outer is None)


def _in_arguments(state: State, line: int) -> bool:
    frame = state.frame
    first = frame.outer and frame.outer.first
    return bool(first and first.text in ("gamma", "trial", "probe"))


def _in_if(state: State, line: int) -> bool:
    return bool(state.frame.first and state.frame.first.text == "if")


def _in_declaration(state: State, line: int) -> bool:
    first = state.frame.first
    return bool(first and first.text in ("param", "attribute", "motor", "timer", "memory"))


def _at_top(state: State, line: int) -> bool:
    return _starts_statement(state, line) and state.frame.outer is None


def _names_something(state: State, line: int) -> bool:
    return state.last == state.frame.first and state.last.text in _DECLARING


def _in_factor(state: State, line: int) -> bool:
    outer = state.frame.outer
    return bool(outer and outer.first and outer.first.text == "factor")


def _declared_or_set(found: re.Match[str]) -> str:
    """Only a variant is likely to have a parameter to set."""
    variant = re.search(r"(?m)^world\b.*\bextends\b", found.string)
    return f"set {found[1]} =" if variant else f"define {found[1]} ="


_DECLARING = {"type", "param", "define", "entity", "attribute", "motor", "rule", "measure"}
_NAME = r"[^\W\d]\w*"
_TARGET = rf"(?!(?:let|next|set)\b)({_NAME}(?:\.{_NAME}|\[[^\]\n]*\])*)"
_BLOCK = r" *(?:[\n#]|$|(?:next|let|set|if|for|step|expect)\b)"
_ASSIGN = r"(?:=(?!=)|<<?-|:=)"
_NEXT = "`next` gives an attribute its new value; `let` names a value for the lines below"
_SET = "`set` changes something that is declared already; `param` and `define` declare"
_COMMENT = "a comment starts with `#`"
_BRACES = r"a block goes between `{` and `}`, not after `\1`"
_CHOICE = "a choice of values is written `if ... then ... else ...`"
_RANGE = "a range is written with two dots"
_QUOTES = "\"'‘’“”„«»`"
_SIGNS = {
    "!=": r"<>|~=|/=|=/=|!==|≠|is +not\b",
    "==": r"===|is\b",
    "<=": "=<|≤",
    ">=": "=>|≥",
    "->": "=>|-->|→|[–—−]>",
    "and": "&&?",
    "or": r"\|\|?",
    "not": "[!~¬]",
    "in": "%in%|∈",
    "^": r"\*\*",
    "*": "[×·]",
    "/": "÷",
    "div": "%/%",
    "mod": "%%?",
    ".": r"\$",
    "else if": r"(?:elif|elseif|elsif)\b",
    "define": r"(?:def|function|to-report)\b",
    "entity": r"(?:class|agent|breed)\b",
    "use": r"(?:import|library|include)\b",
    "expect": r"(?:assert|stopifnot)\b",
    "t test": r"t[-._]?test\b",
    "rank test": r"(?i:wilcoxon|mann[-_ ]whitney)\b",
}

HABITS = (
    Habit(rf"{_TARGET} *([-+*/])=", r"next \1 = \1 \2", r"there is no `\2=`", _NEXT, _in_world),
    Habit(rf"{_TARGET} *([-+*/])=", r"set \1 = \1 \2", r"there is no `\2=`", "", _in_experiment),
    Habit(rf"{_TARGET} *([-+*/])=", r"\1 = \1 \2", r"there is no `\2=`"),
    Habit(rf"{_TARGET} *{_ASSIGN}", r"next \1 =", "a change starts with `next`", _NEXT, _in_world),
    Habit(
        rf"({_NAME}) *{_ASSIGN}",
        _declared_or_set,
        "a line here starts with a keyword",
        "`define` names a value, `param` declares one that can vary, and `set` changes a `param`",
        _at_top,
    ),
    Habit(
        rf"set +{_TARGET} +([\w.]+)",
        r"next \1 = \2",
        "a change is written with `next` and `=`",
        applies=_in_world,
    ),
    Habit(
        rf"{_TARGET} *{_ASSIGN}", r"set \1 =", "a change starts with `set`", _SET, _in_experiment
    ),
    Habit(r"(<<?-|:=)", "=", r"a value is given with `=`, not `\1`"),
    Habit(rf"({_NAME}) *=(?!=)", r"\1:", "an argument is named with `:`", "", _in_arguments),
    Habit(
        r"=(?![=<>])",
        ": real =",
        "this does not say which values it can take",
        "in place of `real` you can have a range such as `0..10`, `bool`, or `{left, right}`",
        _in_declaration,
        "syntax",
    ),
    Habit(r"=(?![=<>/])", "==", "values are compared with `==`, not `=`"),
    Habit(r"==(?!=)", "=", "a value is given with `=`; `==` compares two values"),
    *(
        Habit(f"({theirs})", ours, rf"`\1` is written `{ours}` here")
        for ours, theirs in _SIGNS.items()
    ),
    Habit(r"//(?= *[\d(])", "div", "division to a whole number is written `div`", _COMMENT),
    Habit(r"(?://+|;;+)(.*)", r"#\1", _COMMENT),
    Habit(r"(?:;|%|--)(.*\w.*)", r"#\1", _COMMENT, applies=lambda s, line: s.last.line != line),
    Habit(r'/\*[\s\S]*?\*/|"""[\s\S]*?"""', "# ...", f"{_COMMENT}, on each of its lines"),
    Habit(";", "", "a statement does not end with `;`", "start each on a new line"),
    Habit(r";([^=\n]*)(?=\n|$)", r"#\1", _COMMENT),
    Habit(
        r"while\b",
        "if",
        "there is no `while`",
        "a rule runs at every step, so its `if` acts for as long as the condition holds",
        code="syntax",
    ),
    Habit(r"(?i:anova)\b", "t test", "there is no ANOVA; a claim compares two sides at a time"),
    Habit(r"(claim|published) +(\w+)", r'\1 "a title": \2', "a claim starts with a title"),
    Habit(r"test +(\w[\w ]*?)(?= *\{)", r'test "\1"', "a test's title goes in double quotes"),
    Habit(r"([\w./-]+\.(?:world|csv))\b", r'"\1"', "a file's name goes in double quotes"),
    Habit(
        r"(\d+)\b",
        r"level_\1",
        "a level is a name, not a number",
        "to run a parameter at several numbers, sweep it: `sweep delay = {0, 3, 6}`",
        _in_factor,
    ),
    Habit(r"\\(?= *\n)", "", "a statement runs on to the next line with no `\\\\`"),
    Habit(r"(?:return|report)\b", "", "a definition is just its value, with no word before it"),
    Habit(rf"(:|then\b|do\b)(?={_BLOCK})", "{", _BRACES),
    Habit(r"(:|then\b)", "{", _BRACES, applies=_in_if),
    Habit(r"= *(.+?) +if +(.+?) +else\b", r"= if \2 then \1 else", _CHOICE),
    Habit(r"= *([^?\n]+?) *\? *([^:\n]+?) *:", r"= if \1 then \2 else", _CHOICE),
    Habit(r"\{ *([^{}\n]+?) *\} *else *\{ *([^{}\n]+?) *\}", r"then \1 else \2", _CHOICE),
    Habit(
        r"for *\((.+)\)(?= *\{)",
        lambda found: f"for {found[1].replace(':', '..')}",
        "`for` takes no parentheses",
    ),
    Habit(rf"{_TARGET}([-+])\2", r"next \1 = \1 \2 1", r"there is no `\2\2`", _NEXT, _in_world),
    Habit(r"\.{3,}|…|to\b", "..", _RANGE, "as in `1..5`, which includes both ends"),
    Habit(r":", "..", _RANGE, "as in `1..5`, which includes both ends"),
    Habit(r":", "then", _CHOICE),
    Habit(r":", "->", "a case and its value are joined with `->`"),
    Habit(r"(\d{1,3})[,_](000)(?:[,_](\d{3}))?\b", r"\1\2\3", "a number has no separators"),
    Habit(r"(\d+),(\d+)", r"\1.\2", "decimals are written with a point, not a comma"),
    Habit(r"\.(\d+)", r"0.\1", "a number needs a digit before its point"),
    Habit(r"(\d+)\.(?![\w.])", r"\1.0", "a number needs a digit after its point"),
    Habit(r"([\d.]+) *%", r"\1 / 100", "there are no percentages"),
    Habit(r"([−–—‐‑])", "-", r"`\1` is a typographic dash, not the keyboard's minus sign"),
    Habit(
        r"(<=?|>=?|==) *([^<>=\n]+?) *(<=?|>=?|==)",
        r"\1 \2 and \2 \3",
        "comparisons cannot be chained",
        "to ask whether a value lies in a range, ends included, write `x in 0..10`",
    ),
    Habit(
        rf"(?!\"[^\"\n]*\")[{_QUOTES}]((?:[^{_QUOTES}\n]|(?<=\w)['’](?=\w))*)[{_QUOTES}]",
        r'"\1"',
        "text goes between straight double quotes",
    ),
    Habit(
        rf"{_NAME}(?:-\w+)+",
        lambda found: found[0].replace("-", "_"),
        "a name cannot contain `-`, which means minus",
    ),
    Habit(
        rf"{_NAME}(?:[. ]{_NAME})+(?= *[:={{])",
        lambda found: re.sub("[. ]", "_", found[0]),
        "a name cannot contain a point or a space",
        applies=_names_something,
    ),
    Habit(rf"[{_QUOTES}]({_NAME})[{_QUOTES}]", r"\1", "names and labels take no quotes"),
    Habit(rf"(\d+)({_NAME})", r"\1 * \2", "multiplication needs a `*`"),
    Habit(rf"(\d+)({_NAME})", r"\2_\1", "a name cannot start with a digit"),
)
