"""Random protocols and measures, against a plain Python account of the manual's rules."""

from copy import deepcopy
from dataclasses import dataclass, field
from itertools import groupby
from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings, strategies

from .comparison import compare_builds
from .measuring import experiment_of, rows_of

# Every part of the state feeds the others, so that any slip shows in the measures.
WORLD = """
param gain: 1..5 = 1

mechanism counter {
  param input: int
  memory n: 0..12 = 0
  update { next n = (2 * n + input + last_choice + 3 * ended + 5 * timed_out) mod 13 }
  choose (n + input) mod 3
}

entity a {
  attribute x: 0..10 = gain
  attribute y: 0..6 = 0
  motor m: 0..2 = 1
  sense s = x + y
  rule r { next x = (3 * x + gain + m + trial_step + 2 * phase_step + 4 * trial + step) mod 11 }
  trigger hit(by: 0..10) { next y = (y + by + 1) mod 7 }
  action { next x = (x + m) mod 11 }
}

entity b {
  attribute z: 0..4 = 2
  trigger hit(by: 0..10) { next z = (2 * z + by) mod 5 }
}

link out: a.x -> b.hit(a.x) after 3 steps
link back: b.z -> a.hit(b.z)
gamma a = counter(input: s)
"""
VALUES = {
    "a.x": lambda at: at.x,
    "b.z + gain": lambda at: at.z + at.gain,
    "a.m / 4": lambda at: at.m / 4,
    "trial_step": lambda at: at.trial_step,
    "seen(a.s)": lambda at: at.seen.s,
    "seen(a.n) - a.y": lambda at: at.seen.n - at.y,
    "outcome(a.s)": lambda at: at.outcome.s,
    "outcome(a.n) * a.x + seen(a.x)": lambda at: at.outcome.n * at.x + at.seen.x,
    "earlier(a.x, 1)": lambda at: at.earlier[-1],
    "outcome(a.x) - earlier(a.x, 2)": lambda at: at.outcome.x - at.earlier[-2],
}
SUMMARIES = {
    "sum": sum,
    "mean": np.mean,
    "min": min,
    "max": max,
    "first": lambda samples: samples[0],
    "last": lambda samples: samples[-1],
    "count": sum,
    "any": any,
    "all": all,
    "latency": lambda samples: samples.index(True) if any(samples) else np.nan,
}
NESTED = 3
"""So many of the measures are also summed by others, over these groups of their rows."""
GROUPS = {"pairs": lambda row: (row[0], row[1] // 2), "phases": lambda row: row[0]}
COMMANDS = {
    "set gain = gain mod 5 + 1": lambda it: vars(it).update(gain=it.gain % 5 + 1),
    "set b.z = a.x mod 5": lambda it: vars(it).update(z=it.x % 5),
    "cut out": lambda it: vars(it).update(tied=False),
    "tie out": lambda it: vars(it).update(tied=True),
    "freeze a": lambda it: vars(it).update(frozen=True),
    "thaw a": lambda it: vars(it).update(frozen=False),
    "forget a": lambda it: vars(it).update(n=0),
}
RESETS = {
    "": lambda old: {},
    "keep a": lambda old: {"x": old.x, "y": old.y, "to_a": old.to_a},
    "keep b": lambda old: {"z": old.z, "to_b": old.to_b},
    "keep a.y  keep b.z": lambda old: {"y": old.y, "z": old.z},
    "next a.y = b.z  next b.z = a.y mod 5": lambda old: {"y": old.z, "z": old.y % 5},
    "next a.x = a.m  forget a": lambda old: {"x": old.m, "n": 0},
}


@dataclass
class Subject:
    x: int = 1
    y: int = 0
    z: int = 2
    m: int = 1
    n: int = 0
    gain: int = 1
    tied: bool = True
    frozen: bool = False
    step: int = 0
    phase_step: int = 0
    trial_step: int = 0
    trial: int = 0
    to_a: int | None = None
    to_b: tuple = (None, None, None)
    earlier: list = field(default_factory=list)
    awaiting: int | None = None
    """The number of the sample whose choice has had no outcome yet."""

    def take_step(self, samples, label=None, closes=lambda it: (False, False)):
        x, z = self.x, self.z
        clocks = self.trial_step + 2 * self.phase_step + 4 * self.trial + self.step
        self.x = (3 * x + self.gain + self.m + clocks) % 11
        if self.to_a is not None:
            self.y = (self.y + self.to_a + 1) % 7
        if self.to_b[0] is not None:
            self.z = (2 * z + self.to_b[0]) % 5
        self.to_a, self.to_b = None, (*self.to_b[1:], None)
        ended, capped = closes(self)
        signal = self.x + self.y
        if self.awaiting is not None and not self.frozen:
            self.n = (2 * self.n + signal + self.m + (3 if ended else 5 * capped)) % 13
        look = SimpleNamespace(s=signal, n=self.n, x=self.x)
        if self.awaiting is not None:
            samples[self.awaiting].outcome = look
        if ended or capped:
            return False
        self.m = (self.n + signal) % 3
        self.x = (self.x + self.m) % 11
        self.to_a = self.z if self.z != z else None
        self.to_b = (*self.to_b[:2], self.x if self.x != x and self.tied else None)
        self.awaiting = len(samples)
        samples.append(SimpleNamespace(**deepcopy(vars(self)), seen=look, phase=label))
        self.earlier.append(self.x)
        self.step, self.phase_step = self.step + 1, self.phase_step + 1
        self.trial_step += 1
        return True

    def afresh(self):
        self.m, self.earlier, self.awaiting = 1, [], None

    def run_trial(self, trial, samples, label):
        def closes(it):
            ended = trial.until and it.trial_step > 0 and it.x + it.y > trial.until
            return bool(ended), it.trial_step == trial.cap

        self.trial_step = 0
        for command in trial.commands:
            COMMANDS[command](self)
        while self.take_step(samples, label, closes):
            pass
        initial = {"x": self.gain, "y": 0, "z": 2, "to_a": None, "to_b": (None, None, None)}
        vars(self).update(initial | RESETS[trial.reset](self))
        self.afresh()


def simulate(phases):
    it, samples = Subject(), []
    for number, phase in enumerate(phases):
        it.phase_step = it.trial_step = it.trial = 0
        for command in phase.commands:
            COMMANDS[command](it)
        for count in range(phase.cap):
            if phase.trials:
                it.trial, trial = count, phase.trials[count % len(phase.trials)]
                who = deepcopy(it) if trial.probe else it
                if trial.probe:
                    who.frozen = True
                    who.afresh()
                who.run_trial(trial, samples, number)
            else:
                it.take_step(samples, number)
            if phase.until and is_met(phase, it, [s for s in samples if s.phase == number]):
                break
    if it.awaiting is not None:
        it.take_step(samples, closes=lambda it: (False, True))
    return samples


def is_met(phase, it, samples):
    if not phase.trials:
        return it.x + it.y > phase.until
    scores = list({sample.trial: sample.outcome.s for sample in samples}.values())
    return it.n > 10 or (len(scores) >= 2 and np.mean(scores[-2:]) > phase.until)


def expected_rows(measure, samples):
    """Phase, period, steps, whether it is short, and value."""
    rows = []
    samples = [each for each in samples if each.phase in measure.phases]
    for phase, some in groupby(samples, lambda at: at.phase * (measure.unit != "run")):
        periods = {}
        for count, sample in enumerate(some):
            place = {"steps": count, "trials": sample.trial}.get(measure.unit, 0)
            periods.setdefault(place // measure.length, []).append(sample)
        for period, inside in periods.items():
            units = len({each.trial for each in inside} if measure.unit == "trials" else inside)
            rows.append(
                [phase, period, len(inside), units < measure.length, value(measure, inside)]
            )
    return rows


def value(measure, samples):
    found = []
    for sample in samples:
        try:
            number = VALUES[measure.value](sample)
        except IndexError:
            number = None
        if number is None or (measure.when and sample.z <= 1):
            found += [False] * (measure.summary == "latency")
        else:
            found.append(number > 3 if measure.of_truth else number)
    return SUMMARIES[measure.summary](found) if found else np.nan


def design(random):
    def commands():
        return random.sample(list(COMMANDS), random.choice([0, 0, 1, 2]))

    def limit(most):
        return {"cap": random.randint(1, most), "until": random.choice([0, 0, 7, 11])}

    def trial():
        probe = random.random() < 0.4
        reset = "" if probe else random.choice(list(RESETS))
        return SimpleNamespace(**limit(5), commands=commands(), probe=probe, reset=reset)

    def phase():
        trials = [trial() for _ in range(random.choice([0, 0, 1, 2, 3]))]
        return SimpleNamespace(**limit(8), commands=commands(), trials=trials)

    def measure():
        trials = [number for number, each in enumerate(phases) if each.trials]
        unit = random.choice(["steps", "phase", "run"] + ["trials"] * 2 * bool(trials))
        among = trials if unit == "trials" else range(len(phases))
        summary = random.choice(list(SUMMARIES))
        return SimpleNamespace(
            summary=summary,
            of_truth=summary in ("count", "any", "all", "latency"),
            value=random.choice(list(VALUES)),
            when=random.random() < 0.3,
            unit=unit,
            length=random.randint(*{"steps": (2, 4), "trials": (1, 3)}.get(unit, (1, 1))),
            phases=random.sample(among, random.randint(1, len(among))),
        )

    phases = [phase() for _ in range(random.randint(2, 4))]
    return phases, [measure() for _ in range(12)]


def written(phases, measures):
    def limited(part, unit, body):
        watched = "a.n > 10 or mean(last(score, 2))" if unit == "trials" else "a.x + a.y"
        until = f" or until {watched} > {part.until}" * bool(part.until)
        return f"for {part.cap} {unit}{until} {{ {'  '.join(part.commands + body)} }}"

    lines = ["protocol {"]
    for number, phase in enumerate(phases):
        trials = [
            f"\n    {'probe' if each.probe else 'trial'} "
            + limited(each, "steps", [f"reset {{ {each.reset} }}"] * bool(each.reset))
            for each in phase.trials
        ]
        lines.append(f"  phase p{number} {limited(phase, 'trials' if trials else 'steps', trials)}")
    lines.append("}")
    if any(phase.trials for phase in phases):
        lines.append("measure score = last(outcome(a.s)) per trial")
    for number, each in enumerate(measures):
        inside = each.value + " > 3" * each.of_truth + " when b.z > 1" * each.when
        period = f"{each.length} " * each.unit.endswith("s") + each.unit
        during = ", ".join(f"p{phase}" for phase in each.phases)
        lines.append(f"measure m{number} = {each.summary}({inside}) per {period} during {during}")
        if number < NESTED and each.unit in ("steps", "trials"):
            twice = f"{2 * each.length} {each.unit}"
            lines.append(f"measure pairs{number} = sum(m{number}) per {twice} during {during}")
            lines.append(f"measure phases{number} = sum(m{number}) per phase during {during}")
    return "\n".join(lines)


def totals(rows, key):
    """The sum of each group's values, but for those that are short or missing."""
    groups = [[row[4] for row in group if not row[3]] for _, group in groupby(rows, key)]
    return [np.nan if np.isnan(values).all() else np.nansum(values) for values in groups]


def compare(random):
    phases, measures = design(random)
    text, samples = written(phases, measures), simulate(phases)
    found = rows_of(experiment_of(WORLD + text), replicates=2)
    for number, measure in enumerate(measures):
        rows = found[f"m{number}"]
        table = np.column_stack([rows.phase, rows.period, rows.steps, rows.short, rows.values])
        expected, where = expected_rows(measure, samples), f"m{number} of\n{text}"
        np.testing.assert_allclose(table, expected * 2, 1e-12, err_msg=where)
        for name, key in GROUPS.items() if f"pairs{number}" in found else ():
            sums = found[f"{name}{number}"].values.ravel()
            np.testing.assert_allclose(sums, totals(expected, key) * 2, 1e-12, 1e-12, err_msg=where)


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(strategies.randoms(use_true_random=True))
def test_measures_of_random_protocols(random):
    compare(random)


def compare_in_lock_step(random):
    """Subjects start apart, so their trials and phases end at different times."""
    world = WORLD.replace("x: 0..10 = gain", "x: 0..10 = uniform(0..10)")
    compare_builds(world + written(*design(random)), random.randrange(100))


@settings(max_examples=2, derandomize=True, deadline=None, database=None)
@given(strategies.randoms(use_true_random=True))
def test_random_protocols_in_lock_step(random):
    compare_in_lock_step(random)
