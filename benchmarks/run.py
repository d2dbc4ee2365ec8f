"""Prints every speed figure beside its target: `python benchmarks/run.py [--peers DIR] [GROUP...]`.

docs/performance.md gives the method. Without `--peers`, rows that need one show our own figure.
"""

import argparse
import itertools
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from timing import best, command, cpu_of, once

from worldspec.analysis import results
from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load, locate
from worldspec.interpreter.native import library as native
from worldspec.interpreter.program import Program

WORLDS = Path(__file__).parent / "worlds"
# Steps in a replicate, our replicates, the peers', and the mean that shows it is the same work.
WORKLOADS = {
    "W1a": (300, 4_000_000, 10_000, 2.67111),
    "W1b": (300, 600_000, 10_000, 3.454),
    "W2": (30_000, 16_384, 1024, 12.6441),
}
RIVALS = {
    "W1a": [("pyrddlgym-jax", 4), ("c", None), ("c-simd", None)],
    "W1b": [("pyrddlgym-jax", 12), ("jax", 2), ("c", None)],
    "W2": [("pyrddlgym-jax", 6), ("c", None), ("c-simd", None)],
}


@dataclass(frozen=True)
class Row:
    name: str
    figure: float
    unit: str = "times"
    least: float | None = None
    most: float | None = None

    def __str__(self):
        target = (
            f"at least {self.least:g}"
            if self.least
            else f"at most {self.most:.3g}"
            if self.most
            else ""
        )
        met = (self.least or 0) <= self.figure <= (self.most or self.figure)
        verdict = ("met" if met else "MISSED") if target else ""
        return f"{self.name:<58}{self.figure:>7.3g} {self.unit:<10}{target:<15}{verdict}".rstrip()


def throughput(peers, folder):
    for name, (steps, ours, theirs, expected) in WORKLOADS.items():
        words = ["run", WORLDS / f"{name.lower()}.world", "--workers", 1, "--format", "json"]
        small, large = (command(*words, "--replicates", count) for count in (2, ours))
        mean = json.loads(large.output)["conditions"][0]["measures"][0]["phases"][0]["mean"][-1]
        if abs(mean / expected - 1) > 0.002:
            raise SystemExit(f"{name} gives {mean}, not {expected}: it is not the same work")
        rate = steps * ours / (large.cpu - small.cpu)
        yield Row(name, rate / 1e6, "M steps/s")
        for peer, target in RIVALS[name] if peers else ():
            runs = [json.loads(once([peers / "run", peer, name, theirs]).output) for _ in range(2)]
            yield Row(
                f"  against {peer}",
                rate / max(run["steps_per_cpu_s"] for run in runs),
                least=target,
            )


def start_up(peers, folder):
    edited, counter = folder / "edited.world", itertools.count()

    def edit():
        """A new rule each time, so that no compiled code can be reused."""
        step = os.getpid() + next(counter)
        rule = f"entity clock {{ attribute t: int = 0 rule r {{ next t = t + {step} }} }}"
        edited.write_text(f"{locate('crib').read_text()}\n{rule}\n")

    run, check = (
        command("run", edited, times=9, before=edit).wall,
        command("check", "crib", times=9).wall,
    )
    cold = peers and best([peers / "run", "pyrddlgym", "W1b", 10, "--cold"], times=9).wall
    for name, ours, share in (
        ("Edit crib, then run 10 replicates", run, 1 / 2),
        ("check crib", check, 1 / 3),
    ):
        yield Row(name, ours, "s")
        if cold:
            yield Row("  against pyrddlgym's cold time", ours / cold, most=share)
    yield Row(
        "diff of two variants, against check",
        command("diff", "crib", ":kick=4", times=9).wall / check,
        most=2,
    )
    yield Row("check --deep crib", command("check", "--deep", "crib").wall, "s", most=2)


def experiment(spec, replicates=None, settings=None, sweeps=None, **only):
    """All of a run but imports: reading, checking, lowering, running and judging claims."""
    chosen = Experiment(
        load(spec), settings, sweeps, {name: [level] for name, level in only.items()}
    )
    return results.run(chosen.validated(), replicates=replicates, workers=1)


def papers(peers, folder):
    yield Row("merkus, 80 runs", cpu_of(lambda: experiment("merkus", 10)), "s", most=1)
    study = next(iter(Experiment(load("car_study")).crossing))
    yield Row(
        "car_study, one study of 50 networks",
        cpu_of(lambda: experiment("car_study", 50, **study)),
        "s",
        most=2,
    )
    yield Row("insight, 5 agents a group", cpu_of(lambda: experiment("insight", 5)), "s", most=1)


def learner(peers, folder):
    from by_hand import mean_return

    ours = cpu_of(lambda: experiment("cliff_walking", 10_000, learner="q_learning"))
    yield Row(
        "Q-learning in the language, against Numba by hand",
        ours / cpu_of(lambda: mean_return(10_000)),
        most=2,
    )


def adapter(peers, folder):
    from adapter import rows

    for name, ratio, target in rows():
        yield Row(name, ratio, least=target)


def workers(peers, folder):
    words = ["run", WORLDS / "w1b.world", "--replicates", 2_000_000, "--workers"]
    one, two = (command(*words, count, times=2).wall for count in (1, 2))
    yield Row("Two workers, against one", one / two, least=1.8)


def scaling(peers, folder):
    from large_spec import large_spec

    flock = WORLDS / "flock.world"
    cases = {
        "steps": lambda n: experiment(flock, 1, {"duration": str(20_000 * n)}),
        "replicates": lambda n: experiment(flock, 20 * n),
        "instances": lambda n: experiment(flock, 1, {"birds": str(20_000 * n)}),
        "sweep points": lambda n: experiment(
            flock, 2, {"birds": "10"}, {"unrest": f"0..1 by {0.005 / n}"}
        ),
    }
    for name, case in cases.items():
        yield Row(
            f"10 times the {name}",
            cpu_of(lambda c=case: c(10)) / cpu_of(lambda c=case: c(1)),
            most=11,
        )

    def compiling(birds):
        model = Experiment(load(flock), {"birds": str(birds)}).base_model({})
        return cpu_of(lambda: (native.library.cache_clear(), Program(model).load()))

    os.environ["WORLDSPEC_CACHE"] = os.devnull
    yield Row(
        "Compiling 1,000,000 instances, against 100", compiling(10**6) / compiling(100), most=1.5
    )
    del os.environ["WORLDSPEC_CACHE"]
    for times in (1, 10):
        (folder / f"large{times}.world").write_text(large_spec(times))
    small, large = (command("check", folder / f"large{times}.world").cpu for times in (1, 10))
    yield Row("check of 10 times the largest shipped spec", large / small, most=10)


def memory(peers, folder):
    """It runs first, since the peak of a child counts that of this process."""
    words = ["run", "crib", "--replicates", 1_000_000]
    yield Row(
        "1,000,000 replicates of crib, summarised",
        command(*words, times=1).megabytes,
        "MB",
        most=500,
    )
    written = command(*words, "--out", folder / "out", times=1)
    yield Row("  written with --out (9 GB of CSV)", written.megabytes, "MB", most=500)
    yield Row("  rows written per CPU second", 200 / written.cpu, "M rows/s")


def main():
    groups = {
        g.__name__: g
        for g in (memory, throughput, start_up, papers, learner, adapter, workers, scaling)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="a folder whose `run` times other simulators")
    parser.add_argument("groups", nargs="*", help=f"some of: {', '.join(groups)}")
    given = parser.parse_args()
    if unknown := set(given.groups) - set(groups):
        parser.error(f"there is no group {min(unknown)}")
    for name in given.groups or groups:
        with tempfile.TemporaryDirectory() as folder:
            for row in groups[name](given.peers, Path(folder)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
