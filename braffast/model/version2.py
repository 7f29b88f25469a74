"""Opening models of format version 2, which had no network."""

from typing import Any

# What was then the recipe `default` is now `texture`.
_RENAMED = {"default": "texture", "changed default": "changed texture"}


def upgrade_version2(old: dict[str, Any]) -> dict[str, Any]:
    """Give a version 2 model's values as version 3 has them."""
    name = old["recipe.name"]
    return old | {"recipe.name": _RENAMED.get(name, name), "recipe.descriptor_version": 1}
