"""Asks a model behind an OpenAI-compatible URL, within a time limit and a size limit.

Whatever goes wrong is `Unavailable`. The answer is a stranger's text: check it before any use.
"""

import asyncio
import re
from dataclasses import dataclass, field

from deedlog.errors import InvalidInput, Unavailable
from deedlog.format import strictjson

MAX_ANSWER_BYTES = 1 << 20
_ERROR_CHARACTERS = 500
_WORD = re.compile(r"[A-Za-z]{2,}|\d+")
_CONTEXT_SLACK = 4  # tokens that a server keeps or leaves free when it cuts
_DENSEST = 2  # characters to a token, in text that is mostly figures and punctuation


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
            completion = strictjson.loads(body)
            text = completion["choices"][0]["message"]["content"]
            if isinstance(text, list):
                text = "".join(part["text"] for part in text if part["type"] == "text")
        except (InvalidInput, LookupError, TypeError):
            text = None
        if not isinstance(text, str):
            raise Unavailable("the model's answer is not a chat completion")
        _refuse_if_cut(f"{system} {user}", completion.get("usage"))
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


def _refuse_if_cut(prompt: str, usage: object) -> None:
    """Raise if the server's count of tokens shows that it read only a part of the prompt.

    Some servers cut a prompt to fit their context, and answer as if they had not. No tokenizer
    gives fewer tokens than there are words. And a count that just fills a context of a usual size
    is no accident.
    """
    read = usage.get("prompt_tokens") if isinstance(usage, dict) else None
    if type(read) is not int or read <= 0:
        return
    is_full = any(abs(read - 2**power) <= _CONTEXT_SLACK for power in range(11, 18))
    if read < len(_WORD.findall(prompt)) or (is_full and len(prompt) > _DENSEST * read):
        raise Unavailable(
            f"the model's server read only {read:,} tokens of a prompt of {len(prompt):,}"
            " characters; give the model a longer context"
        )
