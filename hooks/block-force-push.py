#!/usr/bin/env python3
"""An example PreToolUse hook for Bash: refuses a `git push` that can overwrite history.

It guards against a slip. Protect the branch on the server too.
"""

import json
import re
import sys

FORCED_PUSH = re.compile(
    r"\bgit\b[^|;&\n]*\spush\b[^|;&\n]*\s(--force(?![\w-])|--mirror|-[a-z]*f[a-z]*\b|\+\S)"
)

if FORCED_PUSH.search(json.load(sys.stdin)["tool_input"].get("command", "")):
    print("Force pushes are not allowed here. Push a new branch, or ask a person.", file=sys.stderr)
    sys.exit(2)  # refuses the call, and shows stderr to the model
