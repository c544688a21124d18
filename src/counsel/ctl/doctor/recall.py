"""Whether `recall` searches by meaning, or has fallen back to words."""

from collections.abc import Iterator

from counsel.config.load import Config
from counsel.core.types import Json
from counsel.ctl.findings import Finding
from counsel.models import catalogue

_FALLBACK = "memory is searched by keywords only"


def examine(config: Config, status: Json) -> Iterator[Finding]:
    """A missing model is a warning only if it was asked for: in the config, or by an earlier fetch."""
    chosen = config.agent.memory.model
    model = catalogue.find(chosen or "recall", "recall")
    index = (status.get("memory") or {}).get("index")
    if lack := model.lack(config.paths):
        detail, fix = f"{_FALLBACK}: {lack[0]}", f"Run: {lack[1]}"
        is_wanted = chosen or model.folder(config.paths).exists()
        yield Finding("recall", "warning" if is_wanted else "skipped", detail, fix)
    elif index is None:
        yield Finding("recall", "skipped", f"{model.name} is there, but only a running agent knows its index")
    elif index["error"]:
        fix = f"Remove {model.folder(config.paths)}, and run: counselctl models fetch {model.name}"
        yield Finding("recall", "warning", f"{_FALLBACK}: {index['error']}", fix)
    elif index["is_stale"]:
        detail = f"{_FALLBACK}: the index is stale, by {index['backlog']:,} entries"
        yield Finding(
            "recall", "warning", detail, "It is catching up. To wait for it: counselctl memory index"
        )
    elif lacks := [lack for each in catalogue.additions("recall") if (lack := each.lack(config.paths))]:
        detail = f"memory is searched by words and by meaning, but hits are not reranked: {lacks[0][0]}"
        yield Finding("recall", "warning", detail, f"Run: {lacks[0][1]}")
    else:
        yield Finding("recall", "ok", f"memory is searched by words and by meaning, with {model.name}")
