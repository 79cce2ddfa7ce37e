"""Playing: with exploration into the replay, and without it for a score."""

import numpy as np

from coplay.agents.decomposition.acting import Actors, explore
from coplay.agents.decomposition.networks import AgentNetwork
from coplay.agents.decomposition.replay import Replay
from coplay.agents.decomposition.settings import TrainerSettings
from coplay.agents.decomposition.worlds import LONGEST_EPISODE, Worlds
from coplay.envs.compiling import Array
from coplay.envs.randomness import streams

_EVALUATION = 7


class Collector:
    def __init__(self, worlds: Worlds, settings: TrainerSettings, rng: np.random.Generator) -> None:
        self.worlds, self.settings, self.rng = worlds, settings, rng
        self.frames = worlds.start(self._seed())
        self.actors = Actors(worlds.team, self.frames.active.shape, settings.hidden_size)
        length = settings.sequence_length if worlds.team.recurrent else 1
        self.replay = Replay(self._record(), settings.replay_size, worlds.count, length)
        self.slots = self.replay.add(self._record())
        self.elapsed = np.zeros(worlds.count, np.int64)
        self.interrupted = False
        """Set when someone else has used the worlds, so that their episodes cannot go on."""

    def step(self, network: AgentNetwork, epsilon: float, reward_scale: float) -> None:
        """One step in every world."""
        if self.interrupted:
            self.frames, self.interrupted = self.worlds.start(self._seed()), False
            self._begin(np.ones(self.worlds.count, bool))
        values = explore(self.actors.values(network, self.frames), epsilon, self.rng)
        actions = self.actors.act(values, self.frames)
        self.frames, rewards, terminated, truncated = self.worlds.step(actions)
        left, self.slots = self.slots, self.replay.add(self._record())
        self.replay.link(left, actions, rewards, terminated, self.slots)
        # Until a step's error is known, guess that it is large.
        guess = (1 + 2 * np.abs(rewards) / reward_scale) ** self.settings.prioritisation
        self.replay.prioritise(left, guess * (self.elapsed % self.replay.length == 0))
        self.elapsed += 1
        if (ended := terminated | truncated).any():
            self.frames = self.worlds.restart(ended)
            self._begin(ended)

    def snapshot(self) -> dict[str, dict[str, Array]]:
        play = self._own_arrays()
        return {"worlds": self.worlds.snapshot(), "replay": self.replay.snapshot(), "play": play}

    def restore(self, snapshot: dict[str, dict[str, Array]]) -> None:
        """Keep what fits these worlds: all, only the replay, or for another team nothing."""
        if not self.replay.restore(snapshot["replay"]):
            return
        frames = self.worlds.restore(snapshot.get("worlds", {}))
        self.interrupted = frames is None
        if frames is not None:
            self.frames = frames
            for name, array in self._own_arrays().items():
                array[...] = snapshot["play"][name]

    def _begin(self, worlds: Array) -> None:
        self.actors.forget(worlds)
        self.elapsed[worlds] = 0
        self.slots[worlds] = self.replay.add({k: a[worlds] for k, a in self._record().items()})

    def _record(self) -> dict[str, Array]:
        return self.frames._asdict() | self._past()

    def _past(self) -> dict[str, Array]:
        return {"memory": self.actors.memory, "last_actions": self.actors.last_actions}

    def _own_arrays(self) -> dict[str, Array]:
        return self._past() | {"slots": self.slots, "elapsed": self.elapsed}

    def _seed(self) -> int:
        return int(self.rng.integers(2**31))


def greedy_returns(
    worlds: Worlds, network: AgentNetwork, hidden_size: int, episodes: int, seed: int
) -> Array:
    """Each world plays one episode a round, so that short episodes are not favoured."""
    rounds = -(-episodes // worlds.count)
    returns = np.zeros((rounds, worlds.count))
    for totals, start in zip(returns, streams(seed, rounds, _EVALUATION) >> 33, strict=True):
        frames, playing = worlds.start(start.item()), np.ones(worlds.count, bool)
        actors = Actors(worlds.team, frames.active.shape, hidden_size)
        for _ in range(worlds.limit or LONGEST_EPISODE):
            frames = frames._replace(active=frames.active & playing[:, None])
            actions = actors.act(actors.values(network, frames), frames)
            frames, rewards, terminated, truncated = worlds.step(actions)
            totals += rewards * playing
            playing &= ~(ended := terminated | truncated)
            if not playing.any():
                break
            if ended.any():
                frames = worlds.restart(ended)
    return returns.ravel()[:episodes]
