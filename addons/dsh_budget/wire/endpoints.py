"""The wire formats, and which one a path speaks."""

import posixpath
import re
from urllib.parse import unquote

from dsh_budget.wire.api import Api
from dsh_budget.wire.chat.requests import ChatCompletions
from dsh_budget.wire.messages.requests import Messages
from dsh_budget.wire.other import OtherEndpoint, WebTool
from dsh_budget.wire.responses.requests import Responses

MESSAGES = Messages()
CHAT = ChatCompletions()
RESPONSES = Responses()
OTHER = OtherEndpoint()
WEB_TOOL = WebTool()

_FREE_ENDINGS = ("/files", "/count_tokens", "/responses/input_tokens")
_API_BY_ENDING: dict[str, Api] = {
    "/v1/messages": MESSAGES,
    "/chat/completions": CHAT,
    "/responses": RESPONSES,
    "/tools/search": WEB_TOOL,
    "/tools/fetch": WEB_TOOL,
}


def api_at(method: str, path: str) -> Api | None:
    """None only for a call that is known to be free. The path is read as the most lenient server would read it."""
    endpoint = posixpath.normpath("/" + unquote(re.split("[?#;]", path)[0]).lower())
    if method.upper() != "POST" or endpoint.endswith(_FREE_ENDINGS):
        return None
    return next((api for ending, api in _API_BY_ENDING.items() if endpoint.endswith(ending)), OTHER)
