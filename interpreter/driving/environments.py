"""A world as a Gymnasium environment, single or vectorised. It needs the `gym` extra."""

import secrets
from collections.abc import Mapping
from numbers import Integral
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ...dsl.diagnostics import UsageError, listing
from ...dsl.limits import REPLICATES
from ..lowering.episodes import HEADER, REWARD
from .spaces import Bundle
from .troop import Troop

Info = dict[str, Any]
_WHOLE = (int, np.integer)


class _Driven:
    """What the two kinds of environment share."""

    def __init__(self, troop: Troop) -> None:
        self._troop, phases = troop, troop.view.model.phases
        self._actions = Bundle(troop.motors, troop.table, joined=True)
        self._observations = Bundle(troop.observed, troop.table, joined=False)
        self._rewards = troop.table[:, REWARD].view(np.float64)
        self._phases = [phase.name for phase in phases] or [""]
        self._seeded = self._ready = False
        self.condition = dict(troop.condition.labels)
        self.action_meanings = self._actions.meanings()
        self.observation_meanings = self._observations.meanings()

    @property
    def run_seed(self) -> int:
        """The seed with which `run` has the same subjects."""
        return self._troop.seed

    def _choose_subjects(self, seed: int | None, options: Mapping[str, Any], *others: str) -> None:
        if unknown := options.keys() - {"replicate", *others}:
            known = listing(["replicate", *others])
            raise UsageError(f"`reset` has no option {listing(sorted(unknown))}; it has {known}")
        first = options.get("replicate", 0)
        if not (isinstance(first, Integral) and 0 <= int(first) < REPLICATES):
            raise UsageError(f"the replicate must be a whole number from 0 to {REPLICATES - 1:,}")
        if seed is None and not self._seeded:
            seed = secrets.randbits(63)
        if seed is not None or "replicate" in options:
            self._troop.restart(self.run_seed if seed is None else seed, int(first))
        self._seeded, self._ready = True, False

    def _need_reset(self) -> ResetNeeded:
        return ResetNeeded("call `reset()` before the first step, and after an episode or a fault")


class WorldEnv(_Driven, gymnasium.Env[Any, Any]):
    """Each trial is an episode, and when a subject's protocol is over the next subject begins."""

    def __init__(self, troop: Troop) -> None:
        super().__init__(troop)
        self.action_space, self.observation_space = self._actions.space, self._observations.space
        self._act, self._address = troop.functions["act"], troop.machines[0].address
        # NumPy would take several times as long as the step over a single number.
        self._row, self._reward = troop.table[0].data, self._rewards.data
        self._header = self._row[:REWARD]
        self._choice_at, self._choices = troop.motors[0].start, range(0)
        if isinstance(space := self.action_space, gymnasium.spaces.Discrete):
            self._choices = range(int(space.start), int(space.start + space.n))
        discrete = isinstance(self.observation_space, gymnasium.spaces.Discrete)
        self._state_at = troop.observed[0].start if discrete else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Go to the next episode. A seed, or the option `replicate`, starts a new subject."""
        super().reset(seed=seed)
        self._choose_subjects(seed, options or {})
        self._troop.call("begin")
        observation, *_, info = self._outcome()
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        if not self._ready:
            raise self._need_reset()
        if isinstance(action, _WHOLE) and int(action) in self._choices:
            self._row[self._choice_at] = int(action)
        else:
            self._actions.write(action)
        self._ready = False
        if status := self._act(self._address):
            self._troop.fail(0, status)
        return self._outcome()

    def _outcome(self) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        terminated, truncated, replicate, phase, trial, step, probe, frozen = self._header.tolist()
        self._ready = not (terminated or truncated)
        info = {
            "replicate": replicate,
            "phase": self._phases[phase],
            "trial": trial,
            "step": step,
            "probe": probe == 1,
            "frozen": frozen == 1,
        }
        at = self._state_at
        observation = self._observations.read_first() if at is None else self._row[at]
        return observation, self._reward[0], terminated == 1, truncated == 1, info


class WorldVectorEnv(_Driven, VectorEnv[Any, Any, NDArray[Any]]):
    """Copy k of n has the replicates k, k + n and so on. One that is done resets next step."""

    def __init__(self, troop: Troop) -> None:
        super().__init__(troop)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}
        self.num_envs = len(troop.table)
        self.single_action_space = self._actions.space
        self.single_observation_space = self._observations.space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._phase_names = np.array(self._phases)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """As for one environment. The option `reset_mask` says which copies are to go on."""
        if not (seed is None or isinstance(seed, int)):
            raise UsageError("give one seed; the copies differ by being its replicates")
        options = options or {}
        mask = options.get("reset_mask")
        if mask is not None:
            mask = np.asarray(mask)
            if mask.shape != (self.num_envs,) or mask.dtype != bool:
                raise UsageError(f"`reset_mask` must be an array of {self.num_envs} booleans")
            if seed is not None or "replicate" in options or not self._ready:
                raise UsageError("a first reset, a seed or a replicate applies to all the copies")
        super().reset(seed=seed)
        self._choose_subjects(seed, options, "reset_mask")
        observations, *_, infos = self._outcome("begin", mask)
        return observations, infos

    def step(self, actions: Any) -> tuple[Any, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        if not self._ready:
            raise self._need_reset()
        self._actions.write(actions, (self.num_envs,))
        return self._outcome("turn")

    def _outcome(
        self, entry: str, among: NDArray[np.bool_] | None = None
    ) -> tuple[Any, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        self._ready = False
        self._troop.call(entry, among)
        self._ready = True
        infos = dict(zip(HEADER, self._troop.table[:, :REWARD].T.copy(), strict=True))
        terminated, truncated = infos.pop("terminated") == 1, infos.pop("truncated") == 1
        infos["phase"] = self._phase_names.take(infos["phase"])
        infos["probe"], infos["frozen"] = infos["probe"] == 1, infos["frozen"] == 1
        # Gymnasium's wrappers expect each entry to have a mask of the copies that gave it.
        masks = np.ones((len(infos), self.num_envs), bool)
        if among is not None:
            masks &= among
        infos |= {f"_{name}": mask for name, mask in zip(infos, masks, strict=True)}
        return self._observations.read(), self._rewards.copy(), terminated, truncated, infos
