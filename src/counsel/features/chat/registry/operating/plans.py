"""Two steps and an owner, for what is destructive.

A token stands for one stored operation. Only a click by an owner, or the control socket, confirms it.
"""

import asyncio
import hashlib
import json
import secrets
import sqlite3

from counsel.chat.interaction import Interaction
from counsel.core import clock
from counsel.core.askers import Asker
from counsel.core.components import Button, Pings, rows
from counsel.core.durations import format_duration
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.types import Json, Upload, Wake
from counsel.features.chat.registry import limits
from counsel.features.chat.registry.editing import drafts
from counsel.features.chat.registry.operating.operations import CHANGED, Operations
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.server import by_id_alone
from counsel.runtime.signals import Acted
from counsel.runtime.tools import Caller

PREFIX = "regplan"

_SHOWN = 1300  # characters of a description that fit on the card


class Plans:
    def __init__(self, parts: Parts, operations: Operations) -> None:
        self._parts, self._operations = parts, operations
        self._runtime, self._db = parts.runtime, parts.runtime.db

    async def make(self, kind: str, params: Json, caller: Caller, who: str, why: str) -> Json:
        params, why = drafts.plain(params), self._parts.audit.clean(why)
        # First, so that a change between the two refuses the plan, and does not go unshown.
        fingerprint = await self._fingerprint(kind, params)
        proposal = await self._operations.propose(kind, params)
        if len(self.open()) >= limits.OPEN_PLANS:
            raise CounselError(f"{limits.OPEN_PLANS} plans wait for an owner already. Let those be answered.")
        token, description = secrets.token_hex(8), "\n".join(proposal.lines)
        with self._db.transaction():
            self._db.execute(
                "INSERT INTO registry_plans VALUES (?, ?, ?, ?, ?, ?, 'open', NULL, ?, ?, ?, ?)",
                *(token, kind, json.dumps(params), why, description, fingerprint),
                clock.now() + limits.PLAN_SECONDS,
                *((None, None) if caller.is_operator else (caller.chat_id, caller.session.key)),
                caller.asker.dump(),
            )
            self._parts.audit.add(who, f"plan {token}: {description}", why, "waits for an owner")
            self._show(token, description, why, proposal.attachment, caller)
        then = (
            "Then call apply."
            if caller.is_operator
            else "You are woken with the answer; end your turn. Then call apply."
        )
        return {
            "token": token,
            "description": description,
            "expires_in_seconds": limits.PLAN_SECONDS,
            "next": f"An owner must click the button just posted, or run `{self._command(token)}`. {then}",
        }

    def open(self) -> list[sqlite3.Row]:
        return self._db.all(
            "SELECT * FROM registry_plans WHERE state = 'open' AND expires_at > ?", clock.now()
        )

    def answer(self, token: str, owner: str, *, confirmed: bool) -> str:
        """Returns the plan's description. An owner can still reject what is confirmed and not applied."""
        plan, verdict = self._live(token), "confirmed" if confirmed else "rejected"
        if plan["state"] != verdict:
            with self._db.transaction():
                query = "UPDATE registry_plans SET state = ?, answered_by = ? WHERE token = ?"
                self._db.execute(query, verdict, owner, plan["token"])
                self._parts.audit.add(owner, f"answer plan {plan['token']}", plan["why"], verdict)
                self._wake(plan, verdict)
        return str(plan["description"])

    async def on_click(self, click: Interaction) -> None:
        choice, _, token = click.argument.partition(":")
        shown = click.message_text
        if click.message_is_edited:
            raise CounselError("This card was edited, so it may not show the plan. Ask for a new one.")
        self.answer(token, f"{click.user_name} ({click.user_id})", confirmed=choice == "yes")
        action = "confirmed a plan" if choice == "yes" else "rejected a plan"
        self._runtime.signals.emit(Acted(click.user_id, click.user_name, action, token, click.chat_id))
        await click.update(
            f"{shown}\n**{'Confirmed' if choice == 'yes' else 'Rejected'}** by <@{click.user_id}>."
        )

    async def apply(self, token: str, who: str) -> Json:
        audit = self._parts.audit
        try:
            plan = self._live(token)
            if plan["state"] == "open":
                raise CounselError(
                    f"No owner has confirmed this plan yet, by its button or `{self._command(token)}`."
                )
        except CounselError as error:
            audit.add(who, f"apply {token[:40]}", "", f"refused: {error}")
            raise
        # Spent before anything waits, so that two calls at once cannot both get through.
        self._db.execute("UPDATE registry_plans SET state = 'used' WHERE token = ?", plan["token"])
        why = f"{plan['why']} (plan {plan['token']}, confirmed by {plan['answered_by']})".strip()
        record = audit.add(who, f"apply {plan['token']}: {plan['kind']}", why, "began")

        async def carry_out() -> Json | CounselError:
            try:
                proposal = await self._operations.propose(plan["kind"], json.loads(plan["params"]))
                if await self._fingerprint(plan["kind"], json.loads(plan["params"])) != plan["fingerprint"]:
                    raise CounselError(CHANGED)
                result = await proposal.carry_out(who, why)
            except CounselError as error:
                audit.settle(record, f"failed: {error}")
                return error
            audit.settle(record, "done", result.get("restored", ()))
            return result

        # The end of a turn must not cut a restore off halfway.
        if isinstance(outcome := await asyncio.shield(carry_out()), CounselError):
            raise outcome
        return {"applied": plan["kind"], **outcome}

    async def _fingerprint(self, kind: str, params: Json) -> str:
        with by_id_alone():
            proposal = await self._operations.propose(kind, params)
        return hashlib.sha256(json.dumps(proposal.basis, sort_keys=True).encode()).hexdigest()

    def _live(self, token: str) -> sqlite3.Row:
        token = token.strip().encode(errors="replace").decode()
        plan = self._db.one("SELECT * FROM registry_plans WHERE token = ?", token)
        if plan is None:
            raise CounselError("No plan has that token. Use the one that plan returned.")
        if plan["state"] in ("used", "rejected"):
            raise CounselError(f"That plan has been {plan['state']}. Make a new one if it is still wanted.")
        if plan["expires_at"] <= clock.now():
            raise CounselError(
                f"That plan expired after {format_duration(limits.PLAN_SECONDS)}. Make a new one."
            )
        return plan

    def _command(self, token: str) -> str:
        return f"counselctl registry confirm {self._runtime.config.name} {token}"

    def _show(self, token: str, description: str, why: str, attachment: str, caller: Caller) -> None:
        config, turn = self._runtime.config, caller.turn
        owners, chat_id = list(config.team.owners), config.agent.home_channel
        if (
            turn
            and self._runtime.chat.is_on_server(turn.chat_id)
            and any(wake.user_id in owners for wake in turn.wakes)
        ):
            chat_id = turn.chat_id
        files = [Upload("entries.yaml", attachment.encode())] if attachment else []
        more = ""
        if len(description) > _SHOWN:
            files.append(Upload("plan.txt", description.encode()))
            more = "**This is only the start. Read plan.txt first.** "
        body = shorten(description, _SHOWN) + (f"\n\nThe agent's reason: {shorten(why, 150)}" if why else "")
        pings, body = self._runtime.config.team.owner_mentions, body.replace("```", "ˋˋˋ")
        self._runtime.delivery.notice(
            chat_id,
            f"{pings} May I do this?\n```\n{body}\n```\n{more}"
            f"It expires in {format_duration(limits.PLAN_SECONDS)}. On the host: `{self._command(token)}`",
            files=tuple(files),
            components=rows(
                Button("Confirm", f"{PREFIX}:yes:{token}", "danger"), Button("Reject", f"{PREFIX}:no:{token}")
            ),
            pings=Pings(owners),
        )

    def _wake(self, plan: sqlite3.Row, verdict: str) -> None:
        if plan["chat_id"] is None:
            return
        then = "Call apply with that token now." if verdict == "confirmed" else "Do not try it another way."
        wake = Wake(
            f"plan:{plan['token']}:{verdict}",
            plan["chat_id"],
            f"An owner has {verdict} your plan {plan['token']} ({plan['kind']}). {then}",
            addressed=True,
            asker=Asker.parse(plan["asker"]),
            conversation=plan["conversation"],
            meta={"source": "registry"},
        )
        self._runtime.submit(wake, "an owner answered a plan")
