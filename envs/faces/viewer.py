"""The three render modes, for every face."""

from typing import Any

from coplay.envs.batch import Batch
from coplay.envs.compiling import Array
from coplay.envs.errors import require_extra, unknown

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "ansi", "human"], "render_fps": 8}


class Viewer:
    """Renders one world of a batch. It holds no window itself, so it can be copied and pickled."""

    def __init__(self, batch: Batch, mode: str | None) -> None:
        if mode is not None and mode not in METADATA["render_modes"]:
            raise unknown("render_mode", mode, METADATA["render_modes"])
        if mode == "human":
            require_extra("window", "pygame")
        self.batch, self.mode = batch, mode

    def render(self, index: int = 0) -> Any:
        if self.mode is None:
            return None
        task, world = self.batch.task, self.batch.world(index)
        if self.mode == "ansi":
            return task.describe(world)
        frame = task.draw(world)
        return frame if self.mode == "rgb_array" else self._show(frame)

    def _show(self, frame: Array) -> None:
        import pygame

        picture = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        window = pygame.display.get_surface()
        if window is None or window.get_size() != picture.get_size():
            pygame.display.init()
            pygame.display.set_caption(type(self.batch.task).__name__)
            window = pygame.display.set_mode(picture.get_size())
        window.blit(picture, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        pygame.time.wait(1000 // METADATA["render_fps"])

    def close(self) -> None:
        if self.mode == "human":
            import pygame

            pygame.display.quit()
