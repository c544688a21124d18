"""A company of three, with the kinds of private chat that its platform has."""

from dataclasses import dataclass

from counsel.testing import Agent, Team, say, until, use

_PRIVATE_THREAD = 12


@dataclass
class Company:
    team: Team
    alpha: Agent
    ann: str
    bob: str
    anns_dm: str
    bobs_dm: str
    hr: str  # Bob cannot see it
    general: str

    @classmethod
    def found(cls, team, **keys):
        discord = team.chat
        discord.front.rate_window = 0
        ann, bob = discord.add_person("ann"), discord.add_person("bob")
        hr, general = discord.add_channel("hr"), discord.add_channel("general")
        discord.deny(hr, bob, "view_channel")
        alpha = team.add("alpha", **{"allow": {"users": [ann, bob]}} | keys).start()
        return cls(team, alpha, ann, bob, discord.dm("alpha", ann), discord.dm("alpha", bob), hr, general)

    def private_thread(self, *members):
        with self.team.discord.backend() as backend:
            thread = backend.create_thread(int(self.general), "aside", int(members[0]), type=_PRIVATE_THREAD)
            for member in (*members, self.alpha.id):
                backend.add_thread_member(thread.id, int(member))
        return str(thread.id)

    def run(self, chat, person, *steps, text="Work."):
        """What the model gets back from these calls, in one turn of that chat."""
        model, first = self.alpha.model, self.alpha.model.count
        model.will(*steps, say("Done."))
        self.team.chat.say(chat, f"{self.alpha.mention} {text}", by=person)
        until(lambda: not model.lines, "the model's last line")
        self.alpha.wait_idle()
        return ["\n".join(request.results) for request in model.requests[first + 1 :]][: len(steps)]

    def bash(self, chat, person, command):
        return self.run(chat, person, use("Bash", command=command))[0]

    def card(self, chat):
        return until(lambda: [post for post in self.alpha.posts(chat) if "Share" in post.buttons])[-1]

    def files_of(self, post):
        """On Slack, a post's files are in the message above it."""
        if self.team.platform == "discord":
            return post.files
        posts = self.alpha.posts(post.chat_id)
        return posts[[other.id for other in posts].index(post.id) - 1].files

    def share(self, chat, person):
        assert "Shared" in self.team.chat.click(self.card(chat), "Share", by=person).text
