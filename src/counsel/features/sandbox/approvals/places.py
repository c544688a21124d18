"""Where a request is shown, and whom it pings. One of a private chat stays there unless its asker agrees."""

from dataclasses import replace

from counsel.core import markup
from counsel.core.audiences import Audience
from counsel.core.components import Pings
from counsel.features.sandbox.approvals.store import Request
from counsel.runtime.runtime import Runtime

_MOST_PINGED = 8


class Places:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def choose(
        self, request: Request, audience: Audience, askers: list[str]
    ) -> tuple[Request, list[str]]:
        """The request with its place, and the people and roles to ping."""
        config, chat_id = self._runtime.config, request.chat_id
        owners = list(config.team.owners)
        if request.is_question:
            place = self._runtime.access.where_people_see(chat_id)
            return replace(request, shown_in=place), askers or owners
        approvers = list(dict.fromkeys([*owners, *config.agent.approvers]))
        if audience.is_private:
            present = await self._who_can_see(approvers, chat_id)
            return replace(
                request, shown_in=chat_id, consent_of=None if present else askers
            ), present or askers
        is_unseen = not self._runtime.chat.is_on_server(chat_id) or (
            self._is_dm(chat_id) and not await self._who_can_see(approvers, chat_id)
        )
        place = config.agent.approvals_channel or (config.agent.home_channel if is_unseen else chat_id)
        return replace(request, shown_in=place), approvers

    async def dm_of_an_approver(self) -> tuple[str, str]:
        """The person, and the id of the DM."""
        runtime = self._runtime
        owner = runtime.config.team.owners[0]
        return owner, (await runtime.chat.platform.open_dm(owner)).id

    def origin(self, request: Request) -> str:
        """Where the work is, if that is elsewhere."""
        if request.shown_in == request.chat_id or not self._runtime.chat.is_on_server(request.chat_id):
            return ""
        return f"for {self._runtime.sharing.name_of(request.chat_id)}: "

    def pings(self, ids: list[str]) -> tuple[str, Pings]:
        """The mentions that begin the post. Nothing else in it may ping."""
        ids = ids[:_MOST_PINGED]
        roles = [id_ for id_ in ids if self._runtime.chat.directory.role(id_)]
        text = "".join(f"{markup.role(id_)} " if id_ in roles else f"{markup.person(id_)} " for id_ in ids)
        return text, Pings([id_ for id_ in ids if id_ not in roles], roles)

    def _is_dm(self, chat_id: str) -> bool:
        chat = self._runtime.audiences.chat(chat_id)
        return bool(chat and chat.is_dm)

    async def _who_can_see(self, approvers: list[str], chat_id: str) -> list[str]:
        runtime = self._runtime
        if (chat := runtime.audiences.chat(chat_id)) and (partner := chat.recipient_id):
            is_approver = partner in approvers or runtime.config.is_approver(
                partner, await runtime.chat.directory.roles_of(partner)
            )
            return [partner] if is_approver else []
        return [
            id_
            for id_ in approvers
            if (
                runtime.audiences.is_seen_by_role(id_, chat_id)
                if runtime.chat.directory.role(id_)
                else await runtime.audiences.can_see(id_, chat_id)
            )
        ]
