"""Asks a model behind an OpenAI-compatible URL, within a time limit and a size limit.

Whatever goes wrong is `Unavailable`. The answer is a stranger's text: check it before any use.
"""

import asyncio
from dataclasses import dataclass, field

import httpx

from deedlog.errors import InvalidInput, Unavailable
from deedlog.format import strictjson

MAX_ANSWER_BYTES = 256 << 10


@dataclass(frozen=True)
class Chat:
    url: str  # the API's base, such as http://127.0.0.1:11434/v1
    model: str
    key: str | None = field(default=None, repr=False)
    timeout: float = 10  # seconds for a whole answer, however it trickles in

    async def complete(self, system: str, user: str, max_tokens: int = 400) -> str:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        asked = {"model": self.model, "messages": messages, "temperature": 0}
        try:
            async with asyncio.timeout(self.timeout):
                body = await self._post(strictjson.dumps(asked | {"max_tokens": max_tokens}))
        except TimeoutError:
            raise Unavailable(f"the model gave no answer in {self.timeout:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Unavailable(f"the model cannot be reached: {type(error).__name__}") from None
        try:
            text = strictjson.loads(body)["choices"][0]["message"]["content"]
        except (InvalidInput, LookupError, TypeError):
            text = None
        if not isinstance(text, str):
            raise Unavailable("the model's answer is not a chat completion")
        return text.strip()

    async def _post(self, request: bytes) -> bytes:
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
            if not reply.is_success:
                raise Unavailable(f"the model's server answered {reply.status_code}")
            body = bytearray()
            async for chunk in reply.aiter_raw():
                body += chunk
                if len(body) > MAX_ANSWER_BYTES:
                    raise Unavailable(f"the model's answer is past {MAX_ANSWER_BYTES >> 10} KiB")
            return bytes(body)
