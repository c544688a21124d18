"""What `add-agent` can offer: models, with their prices."""

from counsel.core.prices import UNKNOWN, price_of

# The model that each alias stands for in the bundled Claude Code.
ALIASES = {
    "default": ("claude-opus-5-6", "Claude Code's choice, now opus"),
    "opus": ("claude-opus-5-6", "for hard work"),
    "sonnet": ("claude-sonnet-5-6", "for most work"),
    "haiku": ("claude-haiku-5-5", "for quick, simple work"),
}


def model_choices() -> dict[str, str]:
    """A remark on each alias."""
    prices = {alias: price_of(model) or UNKNOWN for alias, (model, _) in ALIASES.items()}
    return {
        alias: f"${price.input:.2f} in, ${price.output:.2f} out, for a million tokens; {ALIASES[alias][1]}"
        for alias, price in prices.items()
    }
