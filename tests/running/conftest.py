from tests.command.tools import work  # noqa: F401
