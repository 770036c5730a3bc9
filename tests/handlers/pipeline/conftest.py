from tests.handlers.youtube.conftest import start_tube, tube

__all__ = ["start_tube", "tube"]
