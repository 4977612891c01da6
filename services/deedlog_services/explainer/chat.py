"""Asks a model behind an OpenAI-compatible URL, within a time limit and a size limit.

Whatever goes wrong is `Unavailable`. The answer is a stranger's text: check it before any use.
"""

import asyncio
from dataclasses import dataclass, field

from deedlog.errors import InvalidInput, Unavailable
from deedlog.format import strictjson

MAX_ANSWER_BYTES = 1 << 20
_ERROR_CHARACTERS = 500


class Refusal(Unavailable):
    """The model's server answered with an error status.

    The server's own `words` may quote what it was sent, so they are kept out of the message.
    """

    def __init__(self, message: str, words: str = "") -> None:
        super().__init__(message)
        self.words = words


@dataclass(frozen=True)
class ChatModel:
    """A language model that is reached through a chat completions API."""

    url: str  # the API's base, such as http://127.0.0.1:11434/v1
    model: str
    key: str | None = field(default=None, repr=False)
    timeout: float = 10  # seconds for a whole answer, however it trickles in

    async def complete(self, system: str, user: str) -> str:
        """Return the model's answer to a system and a user message.

        The request sets no temperature and no limit on tokens, since reasoning models refuse those.
        """
        import httpx  # 7 MB, and most ledgers have no model to ask

        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        asked = {"model": self.model, "messages": messages}
        try:
            async with asyncio.timeout(self.timeout):
                body = await self._post(strictjson.dumps(asked))
        except TimeoutError:
            raise Unavailable(f"the model gave no answer in {self.timeout:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Unavailable(f"the model cannot be reached: {type(error).__name__}") from None
        try:
            text = strictjson.loads(body)["choices"][0]["message"]["content"]
            if isinstance(text, list):
                text = "".join(part["text"] for part in text if part["type"] == "text")
        except (InvalidInput, LookupError, TypeError):
            text = None
        if not isinstance(text, str):
            raise Unavailable("the model's answer is not a chat completion")
        return text.rpartition("</think>")[2].strip()

    async def _post(self, request: bytes) -> bytes:
        import httpx

        url = httpx.URL(self.url)
        path = url.path.rstrip("/").removesuffix("/chat/completions")
        headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        # A proxy from the environment is for other hosts; loopback is never behind it.
        local = url.scheme == "http" and url.host in ("127.0.0.1", "localhost", "::1")
        client = httpx.AsyncClient(timeout=None, trust_env=not local, verify=not local)
        target = url.copy_with(path=f"{path}/chat/completions")
        async with client, client.stream("POST", target, content=request, headers=headers) as reply:
            body = bytearray()
            async for chunk in reply.aiter_raw():
                body += chunk
                if len(body) > MAX_ANSWER_BYTES:
                    raise Unavailable(f"the model's answer is past {MAX_ANSWER_BYTES >> 20} MiB")
            if not reply.is_success:
                words = " ".join(body.decode(errors="replace").split())
                words = (words.replace(self.key, "…") if self.key else words)[:_ERROR_CHARACTERS]
                raise Refusal(f"the model's server answered {reply.status_code}", words)
            return bytes(body)
