from tests.queues.conftest import open_box, schemas  # noqa: F401
