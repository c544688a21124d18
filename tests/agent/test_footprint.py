import subprocess
import sys

PROGRAM = """
import sys
from counsel.agent.footprint import lean_imports

with lean_imports():
    import counsel.agent.launcher
    counsel.features.discover()
heavy = {"mcp.client", "httpx2", "PIL", "re2", "referencing", "rich", "simcord", "uvicorn"}
print(*sorted(heavy & sys.modules.keys()))

import jsonschema, uvicorn
jsonschema.validate(1, {"type": "integer"})

from mcp import ClientSession, types
from mcp.server import MCPServer
print(ClientSession.__name__, types.Tool.__name__, MCPServer("own").name)
"""


def test_a_launcher_imports_no_heavy_extra_and_an_own_tool_still_gets_all_of_mcp():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, env={})
    assert done.stdout.splitlines() == ["", "ClientSession Tool own"], done.stderr
