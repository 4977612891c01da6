"""Reads the inputs and outputs of tools, which other programs pass around as text."""

import contextlib
import re
from itertools import takewhile
from typing import Any, Literal

from deedlog.errors import InvalidInput
from deedlog.format import strictjson
from deedlog_models.calls.effects import nature_of, only_looks
from deedlog_services.formats.printed import printed_fields

_MAX_NESTING = 64
_MAX_WRAPPINGS = 8
_MCP_KEYS = frozenset(
    {"content", "isError", "is_error", "structuredContent", "structured_content", "_meta", "meta"}
)
# Tools whose result is a file or what a program printed, which may well begin with "Error:".
_SHOWS_TEXT = re.compile(
    r"bash|shell|terminal|exec|command|stdin|python|grep|editor|brows"
    r"|(?<![a-z])(?:read|run\b|cat\b|view|search_file)",
    re.IGNORECASE,
)
# The word for an error in the common languages, and the sentences that announce one.
_ERROR_WORDS = (
    "error|exception|failed|failure|fatal|fehler|fehlgeschlagen|erreur|échec|errore|erro|falha|fallo"
    "|fout|błąd|chyba|hiba|eroare|hata|fel|feil|fejl|virhe|ошибка|помилка|σφάλμα|lỗi|kesalahan|galat"
    "|错误|錯誤|异常|異常|出错|エラー|오류|에러|خطأ|خطا|שגיאה|त्रुटि|ข้อผิดพลาด"
)
_ERROR_SENTENCES = (
    r"(?:error|exception) (?:executing|while|in|calling|running|occurred|al|durante)\b"
    r"|error(?: code:? ?\d| \d{3}\b| - |!| (?!handling|reporting|logging|tracking)\w{2,20}ing )"
    r"|tool (?:call|execution) (?:was )?(?:failed|timed out|rejected|denied|cancell?ed|interrupted)"
    r"|an error occurred|failed to |fehler bei|ein fehler ist|erreur lors|une erreur (?:s|est)"
    r"|erro ao |ocorreu um erro|(?:se produjo|ocurrió) un error|errore durante|ошибка при"
    r"|произошла ошибка|[发發]生[错錯][误誤]|エラーが発生|오류가 발생"
    r"|[一-鿿]{0,8}(?:失败|失敗|出错)(?:[:：,，。]|$)"
)
_ERROR_TEXT = re.compile(
    r"[\s❌⚠\ufe0f]{0,200}(?:(?P<kind>[A-Z]\w{0,60}(?:Error|Exception))\s*[:(]"
    rf"|(?i:(?:{_ERROR_WORDS})\s*[:：](?!\s*(?:none|null|0|无)\s*$)|\[(?:{_ERROR_WORDS})\]"
    rf"|(?:error|exception)\s*$|{_ERROR_SENTENCES})"
    r"|Traceback \(most recent call last\)|apply_patch verification failed)"
)
_REPORTS_A_STATUS = re.compile("status|poll|wait|decline|mark", re.IGNORECASE)
_EXIT_KEYS = ("exit_code", "exitCode", "ExitCode", "exitcode", "exit_status", "exitStatus")
# Business systems have return codes too, so these count only beside a program's output.
_RETURN_KEYS = ("returncode", "return_code", "returnCode")
_OUTPUT_KEYS = ("stdout", "stderr", "output", "command", "args")
_EXIT_LINE = re.compile(
    r"[\[(<]?(?:error: )?(?:(?:the )?(?:process|command|script) "
    r"(?:exited|failed|finished|completed) with (?:exit )?(?:code|status)"
    r"|exit[ _]?(?:code|status)|returncode>):? ?(-?\d{1,9})\b",
    re.IGNORECASE,
)
# The lines that programs put before an exit code that leads a result, and after one that ends it.
_BEFORE_EXIT_LINE = ("Chunk ID:", "Wall time:")
_AFTER_EXIT_LINE = ("Signal:", "Background PIDs:", "Process Group PGID:")
# A command that was ended from outside has no exit code. These lines take its place.
_TIMED_OUT_LINE = re.compile(
    r"[\[(<]?(?:the )?(?:process|command|script|execution) "
    r"(?:timed out\b|was automatically cancelled because it exceeded the timeout)",
    re.IGNORECASE,
)
# The messages of Python's `CalledProcessError` and `TimeoutExpired`.
_SUBPROCESS_ERROR = re.compile(
    r"Command '.*' (?:returned non-zero exit status (?P<code>\d{1,9})\."
    r"|(?P<signal>died with [^']{1,40}\.)|timed out after [\d.e-]{1,30} seconds)",
    re.DOTALL,
)
_SIGNAL_LINE = re.compile(r"Signal: (?:[1-9]\d?|SIG[A-Z]+)")
_TIMED_OUT_KEYS = ("timed_out", "timedOut", "timeout")
# The fields of an HTTP response or of an API's error, in lower case and without underscores.
_HTTP_STATUS_KEYS = frozenset({"statuscode", "httpstatus", "httpstatuscode", "httpcode"})
_BARE_STATUS_KEYS = frozenset({"status", "code"})
_REASON_KEYS = frozenset({"message", "msg", "detail", "title", "reason", "statustext", "body"})
_RESPONSE_KEYS = frozenset(
    {"headers", "url", "data", "text", "content", "json", "response", "error", "errors", "type"}
    | {"instance", "requestid", "isbase64encoded"}
).union(_HTTP_STATUS_KEYS, _BARE_STATUS_KEYS, _REASON_KEYS)
_HTTP_ERROR_LINE = re.compile(
    r"\s{0,200}(?:HTTP(?:/[\d.]{1,3}| error| status)?:? [45]\d\d(?: ?[:(-]| (?-i:[A-Z])|\s*$)"
    r"|request failed with status(?: code)? [45]\d\d\b"
    r"|[45]\d\d:? (?:(?:client|server) error|bad (?:request|gateway)|unauthorized|forbidden"
    r"|not found|conflict|unprocessable (?:entity|content)|too many requests"
    r"|internal server error|service unavailable|gateway time-?out) ?(?:[:.(\r\n-]|$))",
    re.IGNORECASE,
)
_PROBES = re.compile("status|health|ping(?<![a-z]ping)|probe|monitor|check(?!_?out)", re.IGNORECASE)


def parsed(value: Any) -> Any:
    """Parse text that holds a JSON object or array. Any other value is returned unchanged."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            strictjson.check_nesting(value, _MAX_NESTING)
            return strictjson.loads(value)
        except InvalidInput:
            pass
    return value


def structured(output: Any) -> Any:
    """What a tool itself returned: unwrapped, and read as JSON or as a printed Python value."""
    return unwrapped(output)[0]


def unwrapped(output: Any) -> tuple[Any, bool | None]:
    """What `structured` gives, and the error flag of an MCP result around it, if there is one."""
    flag = None
    for _ in range(_MAX_WRAPPINGS):
        match output := decoded(output):
            case [{"text": str(inner)}] | {"type": "text", "text": str(inner)}:
                output = inner
            case [{"json": inner} as part] if len(part) == 1:  # Bedrock
                output = inner
            case {"result": inner} | {"output": inner} if len(output) == 1:
                output = inner
            case {"content": list(parts)} if output.keys() <= _MCP_KEYS:
                stated = output.get("isError", output.get("is_error"))
                flag = flag or (stated if isinstance(stated, bool) else flag)
                fields = output.get("structuredContent") or output.get("structured_content")
                is_error = flag or _ERROR_TEXT.match(text_in(parts) or "")
                output = parts if is_error or not fields else fields
            case _:
                break
    text = None if isinstance(output, dict) else text_in(output)
    if text is None or _ERROR_TEXT.match(text):
        return output, flag
    return printed_fields(text) or output, flag


def as_list(value: Any) -> list[Any]:
    """A list unchanged, an empty list for None, and any other value as a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def failure_in(
    output: Any, tool: str | None = None, *, is_called_a_success: bool = False
) -> Literal["stated", "guessed"] | None:
    """How a tool's output shows failure: "stated" by a flag such as MCP's, or "guessed".

    A guess is output that only reads like an error, or that shows a failed command or request.
    None means that nothing suggests a failure. A status such as "failed" counts only if the `tool`
    is known to act, since it may be that of a thing that was looked up.

    A source that calls the result a success means only that the tool raised nothing. It is believed
    over the result's words only for a tool that shows a file or a program's output.
    """
    output, flag = unwrapped(output)
    if flag:
        return "stated"
    is_believed = (is_called_a_success or flag is False) and _SHOWS_TEXT.search(tool or "")
    match output:
        case {"isError": True} | {"is_error": True}:
            return "stated"
        case _ if command_failure_in(output):
            return "guessed"
        case _ if is_believed or exit_code_in(output) == 0:
            return None
        case _ if _is_http_error(output, tool):
            return "guessed"
        case {"status": "error" | "ERROR"} | {"success": False} | {"ok": False}:
            return "guessed"
        case {"status": "failed" | "FAILED" | "failure" | "declined"} if _acts(tool):
            return "guessed"
        case {"errors": [_, *_]} if output.keys() <= {"errors", "data"} and not output.get("data"):
            return "guessed"
        case {"error": error}:
            return "guessed" if error else None
        case {"isError": False} | {"is_error": False}:
            return None
    return "guessed" if _ERROR_TEXT.match(text_in(output) or "") else None


def _is_http_error(output: Any, tool: str | None) -> bool:
    """Whether a result is a response with a status from 400 to 599.

    Such a status is no failure where the tool's job is to find it out, or where it is one field of
    a record that was looked up, such as a line of an access log.
    """
    if tool and _PROBES.search(tool) and not _changes(tool):
        return False
    text = text_in(output)
    if not isinstance(response := output if text is None else parsed(text), dict):
        return bool(_HTTP_ERROR_LINE.match(text or ""))
    fields = {str(key).lower().replace("_", ""): value for key, value in response.items()}
    is_response = fields.keys() <= _RESPONSE_KEYS
    keys = _HTTP_STATUS_KEYS if is_response or _changes(tool) else frozenset()
    if is_response:  # a bare code may be any number, such as that of an area
        keys |= _BARE_STATUS_KEYS if fields.keys() & _REASON_KEYS else {"status"}
    codes = (fields.get(key) for key in keys)
    return any(
        isinstance(code, int | str) and re.fullmatch(r"[45]\d\d", str(code)) for code in codes
    )


def _changes(tool: str | None) -> bool:
    return bool(tool) and nature_of(tool, None).effect == "changes"


def _acts(tool: str | None) -> bool:
    return bool(tool and not only_looks(tool) and not _REPORTS_A_STATUS.search(tool))


def command_failure_in(output: Any) -> Literal["exit code", "timeout", "signal"] | None:
    """How the program that a tool ran failed, as an `error_type`; None if nothing shows that."""
    if (code := exit_code_in(output)) is not None:
        return "exit code" if code else None
    match output := structured(output):
        case [*_, {"outcome": {"type": "timeout"}}] | {"outcome": {"type": "timeout"}}:
            return "timeout"
        case {"stdout": _} | {"stderr": _}:
            if any(output.get(key) is True for key in _TIMED_OUT_KEYS):
                return "timeout"
            return "signal" if output.get("signal") else None
    text = (text_in(output) or "").strip()
    if raised := _SUBPROCESS_ERROR.fullmatch(text):
        return "signal" if raised["signal"] else "timeout"
    closing = text[-1000:].split("\n")[::-1]
    # A last line counts only in brackets, since it could be the end of a log that was read.
    if _TIMED_OUT_LINE.match(text) or (closing[0][:1] == "[" and _TIMED_OUT_LINE.match(closing[0])):
        return "timeout"
    trailer = takewhile(lambda line: line.startswith(_AFTER_EXIT_LINE), closing)
    is_shells = text.startswith(("Output:", "Command:"))  # as Gemini CLI's shell writes them
    return "signal" if is_shells and any(map(_SIGNAL_LINE.fullmatch, trailer)) else None


def exit_code_in(output: Any) -> int | None:
    """The exit code of the program that a tool ran, from a field or from a first or last line.

    What the program itself printed, between those lines, is not read.
    """
    match output := structured(output):
        case dict():
            inner = (
                output.get(key) for key in ("metadata", "outcome", "result", "structuredContent")
            )
            for fields in (output, *(value for value in inner if isinstance(value, dict))):
                is_program = any(key in fields for key in _OUTPUT_KEYS)
                for key in (*_EXIT_KEYS, *(_RETURN_KEYS if is_program else ())):
                    if type(code := fields.get(key)) is int:
                        return code
        case [*_, {"outcome": dict()} as last]:  # OpenAI's shell, with an entry for each command
            return exit_code_in(last)
    if not (text := (text_in(output) or "").strip()):
        return None
    if text != output and isinstance(fields := structured(text), dict):
        return exit_code_in(fields)
    if (raised := _SUBPROCESS_ERROR.fullmatch(text)) and raised["code"]:
        return int(raised["code"])
    opening = (line for line in text[:500].split("\n") if not line.startswith(_BEFORE_EXIT_LINE))
    closing = (
        line for line in text[-500:].split("\n")[::-1] if not line.startswith(_AFTER_EXIT_LINE)
    )
    first = next(opening, "")
    if first.startswith("Process running"):
        return None
    found = _EXIT_LINE.match(first) or _EXIT_LINE.match(next(closing, ""))
    return int(found[1]) if found else None


def text_in(output: Any) -> str | None:
    """The text of a result that is only text, without the wrapping of MCP or of a framework."""
    match decoded(output) if isinstance(output, str) and output.startswith('"') else output:
        case str(text) | [{"text": str(text)}, *_] | {"content": [{"text": str(text)}, *_]}:
            return text
        case {"result": str(text)} | {"output": str(text)} if len(output) == 1:
            return text
        case {"type": "text", "text": str(text)}:
            return text
    return None


def failure_kind(output: Any) -> str | None:
    """The `error_type` that a failed call's result or message shows, if it shows one."""
    match output := structured(output):
        case {"error": {"message": str(text)} | str(text)}:
            return error_kind(text) or command_failure_in(output) or command_failure_in(text)
    return error_kind(text_in(output) or "") or command_failure_in(output)


def error_kind(text: str) -> str | None:
    """The class of exception that a text begins with."""
    found = _ERROR_TEXT.match(text)
    return found["kind"] if found else None


def as_text(output: Any) -> str:
    """A tool's output as text: a string or a single text part as it is, and the rest as JSON."""
    match output:
        case None:
            return ""
        case str():
            return output
        case [{"text": str(text)}]:
            return text
    return strictjson.dumps(output).decode()


def decoded(value: Any) -> Any:
    """Like `parsed`, but also decodes a JSON string or `null`, as some programs write them."""
    if isinstance(value, str) and (value.startswith('"') or value == "null"):
        with contextlib.suppress(InvalidInput):
            return parsed(strictjson.loads(value))
    return parsed(value)
