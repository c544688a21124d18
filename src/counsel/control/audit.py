"""The record of the control method `audit`."""

from typing import TypedDict


class AuditRecord(TypedDict):
    id: int
    at: float
    by_id: str  # a person's id, an agent's name, `operator`, `route:NAME`, `counsel` or `unknown`
    by_name: str
    action: str  # such as `asked`, `called`, `approved` or `changed access`
    detail: str  # always empty for a private chat
    chat_id: str
    turn: int | None
    message_id: str
    tool: str
    outcome: str  # of a call: `ran` or `failed`, and empty while it runs or if it was refused or cut off
