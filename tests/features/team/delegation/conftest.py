from tests.platforms import platform_name  # noqa: F401
