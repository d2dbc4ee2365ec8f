"""Integrates rates over one time step, by the classical fourth-order Runge-Kutta method.

Noise is added afterwards, as its size times the square root of the time step times a normal draw.
"""

from collections.abc import Callable
from dataclasses import replace

from ...dsl import model, terms, types
from ..native.builder import Value
from ..native.ir import HUGE
from . import arithmetic, draws, values
from .unit import Env, Note, View


def integrate(env: Env) -> Callable[[], None]:
    """Work out the new values. Gives back what stores them."""
    b, unit, checked = env.b, env.unit, env.unit.model
    if not checked.rates:
        return lambda: None
    assert checked.time_step
    step, finite = values.scalar(checked.time_step, env), (-HUGE, HUGE)
    sizes = {rate.variable: types.cells(rate.variable.type) for rate in checked.rates}
    trial, slope, total = (
        {variable: b.slot(name, "local", size, True, finite) for variable, size in sizes.items()}
        for name in ("trial", "slope", "total")
    )
    for variable in sizes:
        b.fill(slope[variable], 0.0)
        b.fill(total[variable], 0.0)
    part = b.local(0.0, (0.0, 1.0))

    def moved(rate: model.Rate, start: Value, by: Value, times: Value) -> Value:
        change = arithmetic.operate("*", [by, times], rate.span, env)
        return arithmetic.operate("+", [start, change], rate.span, env)

    for stage in b.count(4):
        b.store(part, ahead := b.load(b.table((0.0, 0.5, 0.5, 1.0), True), stage))
        share = b.load(b.table((1 / 6, 1 / 3, 1 / 3, 1 / 6), True), stage)
        for rate in checked.rates:
            for at in b.count(sizes[variable := rate.variable], 4):
                now = b.load(unit.slot(variable), at)
                b.store(
                    trial[variable], moved(rate, now, b.load(slope[variable], at), ahead * step), at
                )
        there = replace(env, instead={**trial, checked.clocks.part_tick: part})
        for rate in checked.rates:
            values.write(View(slope[variable := rate.variable], b.value(0)), rate.drift, there)
            for at in b.count(sizes[variable], 4):
                b.store(
                    total[variable],
                    moved(rate, b.load(total[variable], at), b.load(slope[variable], at), share),
                    at,
                )

    for rate in checked.rates:
        variable = rate.variable
        if rate.noise:
            values.write(View(slope[variable], b.value(0)), rate.noise, env)
        for at in b.count(sizes[variable], 4):
            new = moved(rate, b.load(unit.slot(variable), at), b.load(total[variable], at), step)
            if rate.noise:
                normal = terms.Draw(types.REAL, rate.span, "normal", (), f"{variable.name}/noise")
                shock = draws.draw(
                    normal, [b.value(0.0), b.op("sqrt", step)], replace(env, keys=(at,))
                )
                new = moved(rate, new, b.load(slope[variable], at), shock)
            domain, what = types.scalar(variable.type), f"`{variable.name}`"
            b.store(
                trial[variable],
                arithmetic.fit(new, domain, what, "out-of-domain", rate.span, env),
                at,
            )

    def store() -> None:
        for rate in checked.rates:
            b.copy(unit.slot(rate.variable), 0, trial[rate.variable], 0, sizes[rate.variable])
            unit.note(Note("change", f"rate {rate.variable.name}", rate.span, rate.variable))

    return store
