from tests.http.api.conftest import schemas, service

__all__ = ["schemas", "service"]
