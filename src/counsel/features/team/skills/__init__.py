"""Skills that agents propose and owners approve, and those that `counselctl skills` installs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    # Imported here, so that `counselctl skills` can use the library without loading the runtime.
    from counsel.features.team.skills.library import Library
    from counsel.features.team.skills.loading import Loader
    from counsel.features.team.skills.proposals import BUTTON, MARK_TIMER, Proposals
    from counsel.runtime.interactions import Who

    runtime.db.migrate("skills", Path(__file__).with_name("migrations"))
    library = Library(runtime.config.paths)
    proposals = Proposals(runtime, library)
    runtime.plugs.session_setup.add("skills", Loader(runtime, library).adjust)
    runtime.tools.add(proposals.propose_skill, when=lambda: runtime.config.agent.propose_skills)
    runtime.interactions.component(BUTTON, proposals.clicked, who=Who.OWNER)
    runtime.timers.on(MARK_TIMER, proposals.mark_card)
    runtime.plugs.control.add("skills", proposals.listing)
    runtime.plugs.control.add("skills_answer", proposals.answer)
