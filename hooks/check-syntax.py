#!/usr/bin/env python3
"""An example PostToolUse hook for Edit and Write: tells the model at once that it broke a file's syntax."""

import ast
import json
import sys
import tomllib
from pathlib import Path

PARSERS = {".py": ast.parse, ".json": json.loads, ".toml": tomllib.loads}

path = Path(json.load(sys.stdin)["tool_input"]["file_path"])
if parse := PARSERS.get(path.suffix):
    try:
        parse(path.read_text("utf-8-sig"))
    except (SyntaxError, ValueError) as error:
        print(f"{path} no longer parses: {error}", file=sys.stderr)
        sys.exit(2)  # shows stderr to the model
