"""Which of DSH's profiles would fail without the service."""

from pathlib import Path

from dsh_budget.agents.dsh.home import dsh_home
from dsh_budget.agents.dsh.settings import layers
from dsh_budget.errors import UserError
from dsh_budget.launch.service.definition import Service


def dependants(service: Service | None) -> list[str | None]:
    """None stands for the home patch. A service that was installed for another DSH_HOME has no dependants here."""
    if not service or Path(service.environment["DSH_HOME"]) != dsh_home():
        return []
    return [profile for profile in [None, *layers.profiles()] if _is_connected(profile, service.url)]


def _is_connected(profile: str | None, url: str) -> bool:
    if layers.backup_of(layers.patch_path(profile)).exists():
        return True
    try:
        chat = layers.effective(layers.CHAT, profile)
    except UserError:  # a patch that cannot be read may well point at us
        return True
    return chat.saved and f"{chat.url}/".startswith(f"{url}/")
