"""A team of always-on Claude Code agents on Discord, run by systemd.

The names here are the public API for an operator's own tools; see docs/extending.md.
"""

from counsel.api import Context, ToolError, tool

__all__ = ["Context", "ToolError", "__version__", "tool"]
__version__ = "0.3.0"
