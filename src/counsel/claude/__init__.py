"""Claude Code and its sandbox. The only package that imports the Agent SDK."""
