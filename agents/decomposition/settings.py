"""The settings that all decomposition learners have."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from coplay.envs.settings import Settings


class TrainerSettings(Settings):
    discount: float | None = Field(
        None, ge=0, le=1, description="γ. By default a tabular task's own, and otherwise 0.95."
    )
    recurrent: bool | None = Field(
        None,
        description="Act on the whole history, through a GRU. By default only in tabular tasks "
        "with private observations.",
    )
    shared_weights: bool = Field(True, description="One network for all agents, or one each.")
    agent_ids: bool | None = Field(
        None, description="Tell a shared network whom it acts for. By default, except on grids."
    )
    hidden_size: int = Field(64, ge=1, le=4096, description="The width of the agents' layers.")
    learning_rate: PositiveFloat = Field(2e-3, description="Adam's step size, until annealing.")
    target_rate: float = Field(
        0.02, gt=0, le=1, description="How far the target network moves in one update."
    )
    batch_size: int = Field(
        64, ge=1, le=65_536, description="Transitions in one update; sequences, if recurrent."
    )
    sequence_length: int = Field(
        8, ge=1, le=10_000, description="The most steps in a sequence, if recurrent."
    )
    steps_per_update: PositiveInt = Field(
        32, description="Environment steps for each update, whatever the number of worlds."
    )
    warm_up_steps: NonNegativeInt = Field(1_000, description="Steps before the first update.")
    replay_size: int = Field(
        50_000, ge=100, description="Steps kept for replay; fewer if they would pass 512 MiB."
    )
    prioritisation: float = Field(
        1.0, ge=0, le=1, description="Replay a step in proportion to its error to this power."
    )
    final_epsilon: float = Field(
        0.05, ge=0, le=1, description="Each agent's chance of a random action, after exploring."
    )
    exploration_steps: PositiveInt = Field(50_000, description="Steps over which ε falls from 1.")
    annealing_steps: PositiveInt = Field(
        110_000,
        description="Further steps over which the step size falls to a quarter, and the bias of "
        "prioritised replay and AVGM's optimism fade.",
    )
    num_envs: PositiveInt = Field(
        32, description="Worlds played side by side. An outside environment is one world."
    )
    team_reward: Literal["mean", "sum"] = Field(
        "mean", description="How the agents' rewards in an outside environment make the team's."
    )
    device: str = Field(
        "cpu",
        exclude=True,
        description='Where the networks run: "cpu", "cuda" or "cuda:1". It is not saved: give it '
        "to `load` again.",
    )

    def epsilon(self, steps: int) -> float:
        return max(self.final_epsilon, 1 - steps / self.exploration_steps)

    def step_size(self, steps: int) -> float:
        return self.learning_rate * (1 - 0.75 * self.annealed(steps))

    def annealed(self, steps: int) -> float:
        """0 until exploration ends, then rising to 1."""
        return min(1.0, max(0, steps - self.exploration_steps) / self.annealing_steps)
