"""Takes people's answers to requests: clicked, chosen from a menu, or typed."""

import re
from dataclasses import replace

from counsel.chat.interaction import Interaction
from counsel.claude.stream import Decision
from counsel.core import markup
from counsel.core.askers import Asker
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.routing import Action, Sender, Verdict
from counsel.core.types import Json, Message, Wake
from counsel.features.sandbox.approvals.cards import ASK_WHY, REASON, one_line
from counsel.features.sandbox.approvals.desk import Desk, Person
from counsel.features.sandbox.approvals.rules import narrow_rule
from counsel.features.sandbox.approvals.store import CONSENT, Request
from counsel.runtime.runtime import Runtime
from counsel.runtime.sharing import may_share

_WORDS = {
    **dict.fromkeys(("allow", "allow once", "approve", "approved", "yes", "y", "go ahead"), "allow"),
    **dict.fromkeys(("deny", "reject", "no", "n"), "deny"),
    "always": "always",
}


def choice_in(text: str) -> str | None:
    """`allow`, `always` or `deny`, if the text says that and nothing else."""
    return _WORDS.get(text.lower().strip(" .!\n"))


def answer_in(text: str, question: Json) -> str:
    """Numbers stand for the options, unless an option is itself called so."""
    labels = [option["label"] for option in question["options"]]
    numbered = {str(number): label for number, label in enumerate(labels, 1)}
    picks = re.split(r"[\s,]+", text)
    is_numbers = text not in labels and all(pick in numbered for pick in picks)
    if is_numbers and (len(picks) == 1 or question.get("multiSelect")):
        return ", ".join(numbered[pick] for pick in picks)
    return text


class Answers:
    def __init__(self, runtime: Runtime, desk: Desk) -> None:
        self._runtime = runtime
        self._desk = desk

    async def clicked(self, click: Interaction) -> None:
        desk, person = self._desk, Person(click.user_id, click.user_name)
        request_id, part_text, choice = click.argument.split(":")
        roles = click.roles or await self._runtime.chat.directory.roles_of(person.id)
        sender = await self._runtime.access.standing(person.id, roles, in_dm=click.is_in_dm)
        request = desk.requests.open_with(request_id)
        if request and request.awaits_consent and part_text == CONSENT:
            await self._consent(click, request, roles, is_given=choice == "yes")
            return
        if request is None or part_text == CONSENT or (part := int(part_text)) not in request.open_parts:
            raise CounselError("This has been answered or withdrawn already.")
        if not self._may_answer(request, person.id, roles, sender):
            log("refused", "Refused an answer to a request", user_id=person.id)
            anybody = "a listed person" + " with full powers" * (sender is Sender.PERSON)
            who = anybody if request.is_question else "an owner or an approver"
            raise CounselError(f"Only {who} can answer this.")
        if choice == ASK_WHY:
            await click.ask_for_text(f"{request.key(part)}:{REASON}", "Deny", "Why, or what to do instead")
            return
        if choice == REASON:
            desk.mark(request.key(part), self._decide(request, "deny", person, "".join(click.values).strip()))
            await click.reply("Denied, with your reason.")
            return
        if request.is_question:
            options = request.questions[part]["options"]
            chosen = ", ".join(options[int(index)]["label"] for index in click.values or [choice])
            outcome = self._answer(request, part, chosen, person)
        else:
            outcome = self._decide(request, choice, person)
        await self._mark(click, request.key(part), outcome)

    async def _consent(
        self, click: Interaction, request: Request, roles: frozenset[str], *, is_given: bool
    ) -> None:
        askers, person = request.consent_of or [], Person(click.user_id, click.user_name)
        is_approver = self._runtime.config.is_approver(person.id, roles)
        if not may_share(person.id, askers, in_dm=click.is_in_dm, is_approver=is_approver):
            raise CounselError(f"Only {'the person who asked' if askers else 'an approver'} can answer this.")
        if is_given:
            outcome = (
                f"✅ Shared with {markup.person(await self._desk.pass_on(request))} by {person.mention}."
            )
        else:
            message = (
                f"{person.name} kept this call private, so no approver can allow it. Do not work around that."
            )
            self._desk.settle(request, Decision(allow=False, message=message), person)
            outcome = f"🔒 Kept private by {person.mention}."
        await self._mark(click, request.key(0), outcome)

    async def _mark(self, click: Interaction, key: str, outcome: str) -> None:
        try:
            await click.update(self._desk.marked(key, outcome))
        except CounselError:
            self._desk.mark(key, outcome)

    def by_operator(self, request_id: str, answer: str) -> str:
        """`answer` is allow, deny or withdraw, or else the answer to the first open question."""
        desk, operator = self._desk, Person("", "an operator")
        if (request := desk.requests.open_with(request_id)) is None:
            raise CounselError(f"No open request has the id {request_id[:40]}. See: counselctl approvals")
        part = request.open_parts[0]
        if answer == "withdraw" or (request.is_question and answer == "deny"):
            desk.withdraw(request.id, "an operator took it back")
            return "Withdrawn."
        if request.is_question:
            outcome = self._answer(request, part, answer_in(answer, request.questions[part]), operator)
        elif choice := choice_in(answer):
            outcome = self._decide(request, choice, operator)
        else:
            raise CounselError("That request is no question. Answer it with --allow, --deny or --withdraw.")
        desk.mark(request.key(part), outcome)
        return outcome

    def by_owner(
        self, request_id: str, part: int, answer: str, user_id: str, user_name: str, reason: str = ""
    ) -> str:
        """From the dashboard. A question takes any answer, and any other request allow, always or deny."""
        desk, person = self._desk, Person(user_id, user_name)
        request = desk.requests.open_with(request_id)
        if request is None or part not in request.open_parts:
            raise CounselError("This has been answered or withdrawn already.")
        if request.is_question and answer.strip():
            outcome = self._answer(request, part, answer.strip(), person)
        elif not request.is_question and (choice := choice_in(answer)):
            outcome = self._decide(request, choice, person, reason.strip())
        else:
            raise CounselError("Choose or write an answer first.")
        desk.mark(request.key(part), outcome)
        return outcome.replace(person.mention, person.name, 1)

    def route(self, message: Message, verdict: Verdict) -> Verdict:
        """An answer needs no mention, and an approver need not be listed."""
        if verdict.action is not Action.WAKE and self._answered_by(message, verdict.to_me):
            return replace(verdict, action=Action.WAKE, rule="an answer to the agent's request")
        return verdict

    def typed(self, message: Message, wake: Wake) -> Wake | None:
        if (found := self._answered_by(message, wake.addressed)) is None:
            return wake
        request, part = found
        text, person = self._text(message), Person(message.author_id, message.author_name)
        if request.is_question:
            outcome = self._answer(request, part, answer_in(text, request.questions[part]), person)
        elif choice := choice_in(text):
            outcome = self._decide(request, choice, person)
        else:
            outcome = self._decide(request, "deny", person, text)
        self._desk.mark(request.key(part), outcome)
        # An answer is only text, so a message with files goes to the model as well.
        return wake if message.attachments and wake.addressed else None

    def _answered_by(self, message: Message, is_to_me: bool) -> tuple[Request, int] | None:
        """A reply to a card, or in its thread, names the request. Other messages count while a turn waits."""
        desk, policy, text = self._desk, self._runtime.access.policy, self._text(message)
        if message.is_bot or message.webhook_id or not text or (message.chat.is_dm and not policy.dms):
            return None
        author = message.author_id, message.author_roles, policy.sender(message)
        chat = self._runtime.chat
        shown = [
            (request, part, chunk.message_id)
            for request in desk.requests.open()
            if self._may_answer(request, *author)
            for part in request.open_parts
            if (chunk := desk.posted(request.key(part)))
            and message.chat.id in (chunk.chat_id, chunk.message_id)
            and chat.position(chunk.message_id) < chat.position(message.id)
        ]
        under_card = next((id_ for _, _, id_ in shown if id_ == message.chat.id), None)
        if replied_id := message.reply_to_id or under_card:
            return next(((request, part) for request, part, id_ in shown if id_ == replied_id), None)
        awaited = [(request, part) for request, part, _ in shown if request.id in desk.waiters]
        if len({request.id for request, _ in awaited}) != 1:
            return None
        request, part = awaited[0]
        turn = desk.waiters[request.id].turn
        is_asker = turn is not None and message.author_id in turn.askers
        is_for_me = is_to_me or (is_asker and not message.mentions)
        return (
            (request, part)
            if is_for_me and (request.is_question or request.is_plan or choice_in(text))
            else None
        )

    def _text(self, message: Message) -> str:
        """Without a leading mention of the agent."""
        name = message.mentions.get(self._runtime.config.agent.bot_id)
        return (message.text.removeprefix(f"@{name}") if name else message.text).strip()

    def _may_answer(self, request: Request, user_id: str, roles: frozenset[str], sender: Sender) -> bool:
        """An answer is free text that joins the work, so it takes that work's powers."""
        if request.is_question and sender is Sender.PERSON:
            person = self._runtime.people.current(Asker(user_id, "", roles=tuple(roles)))
            if person.powers.cover(self._runtime.people.current(request.asker).powers):
                return True
        return self._runtime.config.is_approver(user_id, roles) and not request.awaits_consent

    def _answer(self, request: Request, part: int, answer: str, by: Person) -> str:
        request = replace(request, answers=request.answers | {request.questions[part]["question"]: answer})
        if request.open_parts:
            self._desk.requests.save(request)
        else:
            updated = request.input | {"answers": request.answers}
            self._desk.settle(request, Decision(allow=True, updated_input=updated), by)
        return f"✅ {by.mention} answered: {one_line(self._runtime.redactor.mask(answer))}"

    def _decide(self, request: Request, choice: str, by: Person, reason: str = "") -> str:
        if choice == "deny":
            verdict = "rejected your plan" if request.is_plan else "denied this call. Do not work around that"
            message = f"{by.name} {verdict}." + (f" They said: {reason}" if reason else "")
            self._desk.settle(request, Decision(allow=False, message=message), by)
            return f"⛔ {'Rejected' if request.is_plan else 'Denied'} by {by.mention}."
        outcome = "Approved" if request.is_plan else "Allowed once"
        with self._runtime.db.transaction():
            if choice == "always" and not request.is_plan:
                rule, audience = narrow_rule(request.tool, request.input), self._desk.audience_of(request)
                self._desk.rules.add(rule, by.id, audience, request.asker.powers)
                outcome = "Always allowed"
            self._desk.settle(request, Decision(allow=True), by)
        return f"✅ {outcome} by {by.mention}."
