"""The compiled code of `q_network`, which q_network.world declares."""

import math

import numpy as np
from numpy.typing import NDArray

from .compiled import Fields, below, fraction, hook, kernel
from .interface import DONE, Event, Hook, Look, Site

_DIVERGED = 2
_FAULTS = {
    _DIVERGED: "its outputs have grown without limit; lower `rate`, or scale down the inputs "
    "or the reward"
}


def attach(site: Site) -> Hook:
    inputs, units = site.fields["hidden_weight"].shape
    return hook(
        site,
        _respond,
        _FAULTS,
        active=np.zeros(inputs, np.int64),
        net=np.zeros(units),
        change=np.zeros(units),
        next_activity=np.zeros(units),
        next_value=np.zeros(site.fields["value"].shape),
        chosen=np.zeros(len(site.options), np.int64),
    )


@kernel
def _respond(m: Fields, event: int, detail: int) -> int:
    if event != Event.LOOK:
        return DONE
    _sum_inputs(m)
    if m.has_looked[0] and not detail & (Look.FIRST.value | Look.FROZEN.value):
        if not _find_errors(m, detail & Look.ENDED.value):
            return _DIVERGED
        _descend(m)
    for at in range(len(m.inputs)):
        m.sensed[at] = m.inputs[at]
    m.has_looked[0] = 1
    if not _propagate(m, m.activity, m.value):
        return _DIVERGED
    exploring = not detail & Look.FROZEN.value and fraction(m.random) < m.explore
    command = 0
    for bank, size in enumerate(m.options):
        command = command * size + (below(m.random, size) if exploring else _best(m, m.value, bank))
    m.choice[0] = command
    return DONE


@kernel
def _nonzero(layer: NDArray[np.float64], places: NDArray[np.int64]) -> int:
    """List the inputs that are not 0, without branching, and count them. Only they cost time."""
    count = 0
    for at in range(len(layer)):
        places[count] = at
        count += layer[at] != 0
    return count


@kernel
def _sum_inputs(m: Fields) -> None:
    for unit in range(len(m.net)):
        m.net[unit] = m.hidden_bias[unit]
    for at in m.active[: _nonzero(m.inputs, m.active)]:
        strength, weights = m.inputs[at], m.hidden_weight[at]
        for unit in range(len(m.net)):
            m.net[unit] += strength * weights[unit]


@kernel
def _propagate(m: Fields, activity: NDArray[np.float64], value: NDArray[np.float64]) -> bool:
    """From the hidden units' net inputs to the outputs. False if anything is not finite."""
    finite = True
    for unit in range(len(m.net)):
        finite &= math.isfinite(m.net[unit])
        activity[unit] = 1 / (1 + math.exp(-m.net[unit]))
    for bank, size in enumerate(m.options):
        for option in range(size):
            total = m.output_bias[bank, option]
            for unit in range(len(activity)):
                total += m.output_weight[bank, option, unit] * activity[unit]
            value[bank, option] = total
            finite &= math.isfinite(total)
    return finite


@kernel
def _best(m: Fields, value: NDArray[np.float64], bank: int) -> int:
    best = 0
    for option in range(1, m.options[bank]):
        if value[bank, option] > value[bank, best]:
            best = option
    return best


@kernel
def _find_errors(m: Fields, ended: int) -> bool:
    """Compare what each bank expected of its last choice with what the present look promises."""
    finite = _propagate(m, m.next_activity, m.next_value)
    command = m.last_choice[0]
    for bank in range(len(m.options) - 1, -1, -1):
        command, m.chosen[bank] = divmod(command, m.options[bank])
        ahead = 0.0 if ended else m.next_value[bank, _best(m, m.next_value, bank)]
        m.error[bank] = m.reward + m.discount * ahead - m.value[bank, m.chosen[bank]]
    return finite


@kernel
def _descend(m: Fields) -> None:
    """One gradient step on half the summed squared errors, with the targets held constant."""
    units = len(m.net)
    for unit in range(units):
        m.change[unit] = 0
    for bank, option in enumerate(m.chosen):
        step, weights = m.rate * m.error[bank], m.output_weight[bank, option]
        for unit in range(units):
            m.change[unit] += step * weights[unit]
            weights[unit] += step * m.activity[unit]
        m.output_bias[bank, option] += step
    for unit in range(units):
        m.change[unit] *= m.activity[unit] * (1 - m.activity[unit])
        m.hidden_bias[unit] += m.change[unit]
    overlap = 1.0
    for at in m.active[: _nonzero(m.sensed, m.active)]:
        strength, weights = m.sensed[at], m.hidden_weight[at]
        overlap += strength * m.inputs[at]
        for unit in range(units):
            weights[unit] += strength * m.change[unit]
    # The weights have moved by an outer product, so the net inputs need not be summed again.
    for unit in range(units):
        m.net[unit] += overlap * m.change[unit]
