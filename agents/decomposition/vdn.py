"""Value-decomposition networks (Sunehag et al. 2018): Q_tot = Σ_i Q_i."""

from typing import ClassVar

from torch import Tensor

from coplay.agents.decomposition.method import Mixing
from coplay.agents.decomposition.minibatch import Teams
from coplay.agents.decomposition.settings import LearningRate, TrainerSettings
from coplay.agents.decomposition.trainer import Decomposition
from coplay.envs.grid.predator_prey import PredatorPrey


class VDNSettings(TrainerSettings):
    learning_rate: LearningRate = 5e-3


class Sum(Mixing):
    needs_state = False

    def mix(self, utilities: Tensor, teams: Teams) -> Tensor:
        return teams.total(utilities)


class VDN(Decomposition):
    """The team's value is the sum of the agents' utilities."""

    name = "vdn"
    method_type = Sum
    settings_type = VDNSettings
    task_defaults: ClassVar = {PredatorPrey: {"discount": 0.98, "learning_rate": 2e-3}}
