"""An example of own tools. Copy it to /etc/counsel/tools/, and add `tools: [deploy]` to an agent's YAML.

It expects two secrets: `deploy-url`, the address of your deploy service, and `deploy-token`.
"""

import json
import urllib.request
from typing import Literal

from counsel import Context, ToolError, tool

Service = Literal["api", "web", "worker"]


@tool
def deploy_status(service: Service, context: Context) -> str:
    """Say which version of a service is live."""
    return f"{service} runs {_request(context, 'GET', service)['version']}"


@tool(timeout=300)
def deploy(service: Service, version: str, context: Context) -> str:
    """Put a version of a service live. Only an owner may ask for this."""
    if not (context.is_owner or context.is_operator):
        raise ToolError("Only an owner may deploy. Ask one to send the request.")
    context.post(f"Deploying {service} {version}…")
    return f"{service} now runs {_request(context, 'PUT', service, {'version': version})['version']}"


def _request(context: Context, method: str, service: Service, body: object = None) -> dict[str, str]:
    request = urllib.request.Request(
        f"{context.secret('deploy-url')}/services/{service}",
        method=method,
        data=json.dumps(body).encode() if body else None,
        headers={
            "Authorization": f"Bearer {context.secret('deploy-token')}",
            "Content-Type": "application/json",
        },
    )
    with urllib.request.urlopen(request, timeout=280) as response:
        return dict(json.load(response))
