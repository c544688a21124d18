"""Where an agent's requests to the model go, and with which credential."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from counsel.config.load import Config
from counsel.shell.environment import cloud_of, cloud_variables, configured_environment, withheld

ANTHROPIC = "https://api.anthropic.com"
# Claude Code renews a sign-in there, and reads its profile.
SIGN_IN_HOSTS = ("platform.claude.com:443", "claude.ai:443", "api.anthropic.com:443")


@dataclass(frozen=True)
class Account:
    url: str
    key: str = field(repr=False)
    token: str = field(repr=False)  # a gateway's
    custom_headers: Mapping[str, str] = field(repr=False)
    withheld: frozenset[str]  # the variables whose values the shell does not get
    cloud: str | None
    cloud_variables: tuple[str, str] | None = None  # of its key and its address, if it has an API key

    @classmethod
    def of(cls, config: Config) -> "Account":
        env = configured_environment(config)
        lines = (line.partition(":") for line in env.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines())
        account = cls(
            url=(env.get("ANTHROPIC_BASE_URL") or ANTHROPIC).rstrip("/"),
            key=env.get("ANTHROPIC_API_KEY", ""),
            token=env.get("ANTHROPIC_AUTH_TOKEN", ""),
            custom_headers={name.strip().lower(): value.strip() for name, colon, value in lines if colon},
            withheld=frozenset(name for name in withheld(config) if env.get(name)),
            cloud=cloud_of(env),
            cloud_variables=cloud_variables(env),
        )
        if account.cloud_variables is None:
            return account
        key, url = (env.get(name, "").rstrip("/" * name.endswith("_URL")) for name in account.cloud_variables)
        if account.cloud == "Bedrock":
            region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"
            return replace(
                account, url=url or f"https://bedrock-runtime.{region}.amazonaws.com", key="", token=key
            )
        resource = env.get("ANTHROPIC_FOUNDRY_RESOURCE")
        return replace(
            account, url=url or f"https://{resource}.services.ai.azure.com/anthropic", key=key, token=""
        )

    @property
    def is_direct(self) -> bool:
        """Whether Claude Code speaks to a cloud itself, past the route to the model."""
        return self.cloud is not None and self.cloud_variables is None

    @property
    def is_in_the_shell(self) -> bool:
        """Whether the shell holds the credential, so that no refusal of the proxy can stop its spending."""
        return self.is_direct or self.is_sign_in

    @property
    def is_sign_in(self) -> bool:
        """Whether Claude Code brings a credential of its own, which passes through unread."""
        return not (self.key or self.token or self.cloud)

    @property
    def headers(self) -> dict[str, str]:
        """Those that make a request this account's."""
        headers = {"x-api-key": self.key} if self.key else {}
        if self.token:
            headers["authorization"] = f"Bearer {self.token}"
        return headers | dict(self.custom_headers)
