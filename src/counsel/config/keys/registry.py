from pydantic import Field

from counsel.config.values import Section


class RegistryLimits(Section):
    wakes_per_hour: int = Field(30, ge=0, le=10_000)
    """How often the registry's `wake_agent` may wake the agent, for all members together."""
    wakes_per_member_per_hour: int = Field(5, ge=0, le=10_000)
    """How often one member may cause such a wake."""


class RegistryKeys(Section):
    manage_server: bool = False
    """Give the agent the registry, and the tools that change channels, roles and permissions."""
    registry: RegistryLimits = RegistryLimits()
