"""Finds all the syntax errors of a text, after Burke and Fisher (1987).

Where reading fails, it tries small repairs there and a little earlier. The best is the one that
lets reading go furthest, and then the one that makes most sense of the author's lines and
indents. It is reported and applied, so that one mistake gives one message.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..diagnostics import Diagnostic
from ..limits import NESTING
from ..parser import RESERVED, STACK_LIMIT, too_deep
from ..source import Source
from . import messages
from .habits import HABITS
from .messages import Repair
from .reader import CLOSER, END, ODD, STRAY, Lexer, State, Token, beginning, read, supplied

MOST = 24
_HORIZON = 60
"""A repair that lets this many more tokens be read is as good as any."""
_NEAR, _FAR = 30, 600
"""How many tokens back a repair may be: anywhere, and where the layout is odd."""
_SKIPPED_LINES = 500

# The costs of repairs. An odd piece of layout costs `ODD`.
_MISSPELT, _LIKELY, _DELETE, _INSERT, _REPLACE = 1, 3, 4, 5, 7
_USUAL = {*CLOSER.values(), "{", ",", "=", ":", "then", "x", "0", '""'}
_CHAINING = {"+", "-", "*", "/", "div", "mod", "and", "or", ".", "(", "["}
_PHRASES = ("= x", "else x")

_Step = tuple[State, Token]


class _Trial(NamedTuple):
    repair: Repair
    reach: int
    """The offset of the token that stopped it, or at least the horizon."""
    cost: int
    stopped: list[_Step]
    """The way to the token that stopped it, if one did."""


def syntax_errors(source: Source, start: str) -> list[Diagnostic]:
    return sorted(_Recovery(source).run(beginning(start)), key=lambda found: found.span.start)


class _Recovery:
    def __init__(self, source: Source) -> None:
        self.lexer = Lexer(source)
        self.found: list[Diagnostic] = []
        self.reserved: set[str] = set()
        """Reserved words that the author uses as names, and has been told about."""
        self.confused = 0
        """The last line with a mistake whose repair was a guess."""

    def run(self, state: State) -> list[Diagnostic]:
        place: tuple[State, int] | None = state, 0
        for _ in range(4 * MOST):
            if place is None or not (trail := self.until_failure(*place)):
                return self.found
            if len(self.found) == MOST:
                break
            place = self.recover(trail)
        note = "there are more syntax errors further on; mend these first"
        return [*self.found[:-1], replace(self.found[-1], notes=(note,))]

    def until_failure(self, state: State, offset: int) -> list[_Step]:
        """Each token with the state before it, up to one that cannot be read, if there is one."""
        trail = []
        token = self.lexer.at(offset)
        chains: list[int] = []  # How many operators in a row each level of the stack has had.
        while state.stack.depth <= STACK_LIMIT and max(chains[-1:], default=0) <= NESTING:
            trail.append((state, token))
            following = self.lexer.at(token.end)
            if (after := read(state, token, following)) is None:
                return trail[-_FAR:]
            if token.kind == END:
                return []
            depth = after.stack.depth
            chains[depth:] = []
            chains += [0] * (depth - len(chains))
            chains[-1] = chains[-1] + 1 if token.text in _CHAINING else 0
            state, token = after, following
        self.found += too_deep(self.lexer.span(token)).diagnostics
        return []

    def recover(self, trail: list[_Step]) -> tuple[State, int] | None:
        """Report the failure at the end of the trail, and say where to go on from."""
        state, token = trail[-1]
        trials = self.ranked(trail)
        best = trials[0].repair if trials else None
        if not (best and best.habit) and (quote := self.lone_quote(trail)):
            self.report(messages.unclosed_quote(quote, self.lexer))
        elif best is None or self.is_misplaced(state, token, best):
            self.report(messages.unexpected(state, token, self.lexer))
        else:
            rivals = [
                trial.repair
                for trial in trials
                if (trial.repair.token, trial.repair.end) == (best.token, best.end)
                and trial.reach == trials[0].reach
                and trial.cost < trials[0].cost + _LIKELY
                and bool(trial.repair.tokens) == bool(best.tokens)
            ]
            reserved = messages.is_reserved_name(best)
            if not (reserved and best.token.text in self.reserved):
                self.report(messages.explain(best, rivals, self.lexer), best.cost <= _MISSPELT)
            self.reserved |= {best.token.text} if reserved else set()
            if self.is_trusted(trials[0]) and (applied := self.applied(best)):
                return self.past(applied, best.end, token.start)
        return self.next_statement(state, token)

    def is_trusted(self, trial: _Trial) -> bool:
        """Whether to read on from a repair. A guess must at least let its statement end."""
        if not trial.stopped or trial.repair.cost <= _MISSPELT:
            return True
        state = trial.stopped[-1][0]
        firsts = [frame.first for frame in state.frame.outwards() if frame.first]
        line = trial.repair.state.last.line
        return state.complete or any(first.line > line and not first.supplied for first in firsts)

    def past(self, state: State, offset: int, failure: int) -> tuple[State, int]:
        """Read on to where the failure was, so that no later repair undoes this one."""
        while (token := self.lexer.at(offset)).start < failure:
            state = read(state, token, self.lexer.at(token.end)) or state
            offset = token.end
        return state, offset

    def report(self, diagnostic: Diagnostic, sure: bool = False) -> None:
        line = diagnostic.span.line
        said = {(each.span.line, each.message) for each in self.found}
        if line != self.confused and (line, diagnostic.message) not in said:
            self.found.append(diagnostic)
        if not sure:
            self.confused = line

    def lone_quote(self, trail: list[_Step]) -> Token | None:
        token = first = trail[-1][1]
        for _ in range(_HORIZON):
            if token.line == first.line and token.text == '"':
                return token
            token = self.lexer.at(token.end)
        return None

    def is_misplaced(self, state: State, token: Token, best: Repair) -> bool:
        """Whether a whole statement is in the wrong place, which no one token can mend."""
        braces = {"{", "}"} & {best.text, best.token.text}
        # Moving a brace would do too, but not if the statement lines up with its neighbours.
        first = state.frame.first
        aligned = first and token.indent == first.indent > state.frame.margin and not best.habit
        if best.cost <= _MISSPELT or (not aligned and (braces or best.token != token)):
            return False
        return state.complete and token.line != state.last.line and bool(messages.homes(token))

    def ranked(self, trail: list[_Step]) -> list[_Trial]:
        """The repairs that get past the failure, best first."""
        token = trail[-1][1]
        ahead = [token]
        for _ in range(_HORIZON):
            ahead.append(self.lexer.at(ahead[-1].end))
        horizon = ahead[-1].start + 1
        # Getting two tokens further by luck is easy, but a second mistake may be on the next line.
        least = next(t.start for t in ahead if t.line > token.line or t == ahead[4])
        trials = []
        for repair in self.repairs(trail):
            if (trial := self.tried(repair, horizon)) is None:
                continue
            if repair.habit and self.meets_habit(trial):
                # Habits come several to a line, and are no less likely for that.
                trial = trial._replace(reach=horizon, cost=trial.cost + 1)
            if trial.reach > token.start and (repair.habit or trial.reach >= least):
                trials.append(trial)
        if token.kind == STRAY:
            trials = [trial for trial in trials if trial.repair.habit] or trials
        return sorted(trials, key=lambda trial: (-trial.reach, trial.cost))

    def meets_habit(self, trial: _Trial, more: int = 2) -> bool:
        """Whether what stopped a trial is a habit too."""
        for repair in self.habits(trial.stopped) if trial.stopped else ():
            enough = self.lexer.at(repair.end).start + 1
            further = self.tried(repair, enough)
            if further and (not further.stopped or (more and self.meets_habit(further, more - 1))):
                return True
        return False

    def applied(self, repair: Repair) -> State | None:
        state: State | None = repair.state
        following = (*repair.tokens[1:], self.lexer.at(repair.end))
        for token, after in zip(repair.tokens, following, strict=False):
            state = state and read(state, token, after)
        if state and repair.token.text == ";":
            return state._replace(last=repair.token._replace(line=-1))
        return state

    def tried(self, repair: Repair, horizon: int) -> _Trial | None:
        if (state := self.applied(repair)) is None:
            return None
        trail = []
        token = self.lexer.at(repair.end)
        while token.start < horizon:
            trail.append((state, token))
            following = self.lexer.at(token.end)
            if (after := read(state, token, following)) is None:
                return _Trial(repair, token.start, repair.cost + state.oddness, trail)
            state = after
            if token.kind == END:
                break
            token = following
        return _Trial(repair, horizon, repair.cost + state.oddness, [])

    def repairs(self, trail: list[_Step]) -> Iterator[Repair]:
        """In order of preference among equals."""
        yield from self.habits(trail)
        for index in sorted(self.suspects(trail), reverse=True):
            yield from self.edits(*trail[index])

    def habits(self, trail: list[_Step]) -> Iterator[Repair]:
        failure = trail[-1][1]
        text = self.lexer.source.text
        near = [step for step in trail[-_NEAR:] if step[1].line == failure.line]
        for habit in HABITS:
            for state, token in reversed(near):
                found = habit.match(text, token.start, token.start + 2000)
                if found and found.end() > failure.start and habit.applies(state, token.line):
                    tokens = supplied(habit.mended(found), token.start, token.line, token.indent)
                    yield Repair(state, token, found.end(), tokens, 0, (habit, found))

    def suspects(self, trail: list[_Step]) -> set[int]:
        """The last two lines, the statement's first, open brackets, and lines with odd layout."""

        def lines_up_to(index: int) -> Iterator[int]:
            lines = sorted({token.line for _, token in trail[: index + 1][-_NEAR:]})[-2:]
            return (i for i in range(max(0, index - _NEAR), index + 1) if trail[i][1].line in lines)

        last = len(trail) - 1
        odd = [i for i in range(last) if trail[i + 1][0].oddness - trail[i][0].oddness >= ODD]
        # Of a run of odd lines, the first is the one next to the mistake.
        starts = [i for i, before in zip(odd, [-_FAR, *odd], strict=False) if i - before > _NEAR]
        openers = {frame.opener for frame in trail[-1][0].frame.outwards()[:3]}
        first = trail[-1][0].frame.first
        head = [i for i, (_, token) in enumerate(trail) if first and token.line == first.line]
        found = {i for i, (_, token) in enumerate(trail) if token in openers} | {*head[:_NEAR]}
        return found.union(*map(lines_up_to, {last, *starts[-2:], *odd[-2:], *odd[:1]}))

    def edits(self, state: State, token: Token) -> Iterator[Repair]:
        last, frame = state.last, state.frame
        words = ["x", "0", '""', *sorted(state.stack.expected(), key=lambda text: text != ",")]
        for text in [*words, *_PHRASES]:
            cost = _LIKELY if text in _USUAL else _DELETE if text in _PHRASES else _INSERT
            places = [(last.line, last.indent)] if last.text and last.line != token.line else []
            if places and text in CLOSER.values() and frame.tall:
                places = [(-1, frame.margin)]
            elif token.kind != END:
                # Words such as `else` usually begin a line, and signs and values end one.
                keyword = text in RESERVED
                places.insert(0 if keyword else 1, (token.line, token.indent))
            for place in places:
                yield Repair(state, token, token.start, supplied(text, token.start, *place), cost)
        if token.kind == END:
            return
        yield Repair(state, token, token.end, (), _MISSPELT if token.kind == STRAY else _DELETE)
        meant = messages.nearest(token.text, words) if token.kind == "NAME" else ""
        for text in words:
            cost = _REPLACE
            if text == "x" and token.text in RESERVED:
                plain = not state.stack.accepts("NUMBER") or token.text in self.reserved
                cost = _MISSPELT if plain else _INSERT
            elif text == meant:
                cost = _MISSPELT
            elif {text, token.text} <= {*CLOSER.values()}:
                cost = _LIKELY
            tokens = supplied(text, token.start, token.line, token.indent)
            yield Repair(state, token, token.end, tokens, cost)

    def next_statement(self, state: State, failure: Token) -> tuple[State, int] | None:
        """Give up on a statement, and go on from the next line that is indented like a new one."""
        frames = [frame for frame in state.frame.outwards() if frame.between]
        token = failure
        if failure.line == state.last.line or failure.indent > state.last.indent:
            token = self.lexer.at(self.lexer.line_end(token.start))
        for _ in range(_SKIPPED_LINES):
            if token.kind == END:
                break
            closes = token.text == "}"
            frame = next((f for f in frames if f.margin < token.indent + closes), None)
            if frame and frame.between:
                indent = frame.margin if closes else (frame.first or failure).indent
                resumed = State(frame.between, frame, state.last._replace(line=-1))
                if token.indent <= indent and read(resumed, token, self.lexer.at(token.end)):
                    return resumed, token.start
            token = self.lexer.at(self.lexer.line_end(token.start))
        return None
