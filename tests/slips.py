"""Seeded single-token slips in the shipped specs, and what `check` makes of each.

`python -m tests.slips FIRST LAST` tries the slips with those seeds, and prints the tally.
"""

import random
import signal
import sys
import traceback
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from worldspec.dsl.diagnosis import diagnose
from worldspec.dsl.excerpts import as_data, plain
from worldspec.dsl.loading import read_file
from worldspec.dsl.source import Source
from worldspec.dsl.syntax.reader import END, Lexer, kinds
from worldspec.interpreter.lowering.unit import Build
from worldspec.interpreter.program import Program
from worldspec.paths import LIBRARY, SPECS

PATHS = [path for path in sorted(SPECS.rglob("*.world")) if path.parent != LIBRARY]
NUMBERS = ["0", "1", "2", "-1", "0.5", "100", "1e9", "1e400", "99999999999999999999"]
BUILDS = [Build(driven=True, quick=True), Build(traced=True), Build(driven=True, tests=True)]


@dataclass(frozen=True)
class Slip:
    source: Source
    line: int
    how: str

    def __str__(self):
        text = self.source.lines[self.line - 1].strip()
        return f"{self.source.path}:{self.line}: {self.how}: {text}"


@cache
def tokens_of(path):
    lexer = Lexer(read_file(path))
    tokens = [lexer.at(0)]
    while tokens[-1].kind != END:
        tokens.append(lexer.at(tokens[-1].end))
    return lexer.source, tokens[:-1]


def slip(seed):
    """The specs take turns. The token and what happens to it are drawn."""
    rng = random.Random(seed)
    source, tokens = tokens_of(PATHS[seed % len(PATHS)])
    token = rng.choice(tokens)
    old, at = token.text, rng.randrange(len(token.text))
    alike = [each.text for each in tokens if each.kind == token.kind and each.text != old]
    other = rng.choice([rng.choice(tokens).text, rng.choice(sorted(kinds()))])
    changes = {
        "delete": "",
        "insert": f" {other} {old}",
        "replace": f" {other} ",
        "double": f"{old} {old}",
        "misspell": old[:at] + rng.choice(["", old[at] * 2, "e"]) + old[at + 1 :],
        "confuse": rng.choice(NUMBERS if token.kind == "NUMBER" else alike or [other]),
    }
    how = rng.choice([name for name, new in changes.items() if new != old])
    text = source.text[: token.start] + changes[how] + source.text[token.end :]
    return Slip(Source(source.path, text), token.line, f"{how} `{old}`")


@contextmanager
def patience(seconds=60):
    """Turns a hang into a failure."""

    def give_up(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def judged(made, builds=()):
    """`valid`, or what marks the slip's line: a `span`, only a second `label`, or `nothing`."""
    with patience():
        found = diagnose(made.source)
        assert all(plain(each) and as_data(each) for each in found.diagnostics)
        if found.valid:
            for build in [Build(quick=True), *builds]:
                Program(found.experiment.model(next(found.experiment.distinct())), build).load()
            return "valid", ()

    def marks(span):
        return span.source.path == made.source.path and span.line == made.line

    errors = found.diagnostics
    assert errors
    if any(marks(each.span) for each in errors):
        return "span", errors
    return "label" if any(marks(s) for e in errors for s, _ in e.related) else "nothing", errors


if __name__ == "__main__":
    tally = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            verdict, errors = judged(slip(seed), BUILDS * (seed % 5 == 0))
        except Exception:
            verdict, errors = "crash", [traceback.format_exc(-4)]
        tally.update([verdict] + ["several"] * (len(errors) > 1))
        if verdict not in ("valid", "span") or len(errors) > 1:
            print(verdict, len(errors), seed, slip(seed), *errors[:3], sep="\t", flush=True)
        if seed % 500 == 499:
            print(dict(tally), file=sys.stderr)
    print(dict(tally))
