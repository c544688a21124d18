"""Who may use a new team besides its owners. It is asked once, and holds for each of the team's agents."""

from dataclasses import dataclass

from counsel.config.values import parse_id
from counsel.core.errors import CounselError
from counsel.ctl.output import say
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.drafts import Draft, as_list
from counsel.ctl.setup.names import Kind, Names

_KINDS: tuple[Kind, ...] = ("users", "roles")
_ABOUT = (
    "\nSo far only the owners may use the team. Whoever you add can use its tools and its shell, and read "
    "its memory and files. You can change this later with: counselctl allow all"
)


@dataclass
class Colleagues:
    written: tuple[str, ...]  # names or ids, from the command line
    _chosen: list[tuple[Kind, str]] | None = None

    def follow(self, agent: Draft) -> None:
        """Take the answer from an agent that an earlier run has added."""
        if not self.written and self._chosen is None:
            self._chosen = [(kind, parse_id(id_)) for kind in _KINDS for id_ in _listed(agent, kind)]

    def add_to(self, agent: Draft, team: Draft, names: Names, asker: Asker) -> None:
        if self._chosen is None:
            self._chosen = _find(names, self.written) if self.written else _ask(names, asker)
        for kind in _KINDS:
            # An agent's list replaces that of `defaults`, so it begins as a copy.
            listed = _listed(agent, kind) or as_list(team.get("defaults", "allow", kind))
            chosen = dict.fromkeys(id_ for its_kind, id_ in self._chosen if its_kind == kind)
            if added := [id_ for id_ in chosen if id_ not in map(parse_id, listed)]:
                agent.set(("allow", kind), [*listed, *added])


def _listed(agent: Draft, kind: Kind) -> list[str]:
    return as_list(agent.get("allow", kind))


def _find(names: Names, written: tuple[str, ...]) -> list[tuple[Kind, str]]:
    return [(found.kind, found.id) for found in (names.find(one, *_KINDS) for one in written)]


def _ask(names: Names, asker: Asker) -> list[tuple[Kind, str]]:
    def read(answer: str) -> list[tuple[Kind, str]]:
        written = tuple(one.strip() for one in answer.split(",") if one.strip())
        try:
            return [] if written == ("nobody",) else _find(names, written)
        except CounselError as error:
            raise ValueError(str(error).removesuffix(".")) from None

    if not asker.is_interactive:
        return []
    say(_ABOUT)
    return asker.text("Who else may use it? People or roles, with commas", read, "nobody")
