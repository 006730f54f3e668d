"""Classifying a service's error: whether to wait, change the request, shorten the prompt, or stop."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal

Cause = Literal[
    "key",
    "quota",
    "missing",  # the model or the path
    "not_chat",  # the model exists, but `/chat/completions` does not serve it
    "moved",
    "cut_off",  # the output limit was spent before the reply began
    "too_long",
    "context_full",  # a context shared by the running requests is full
    "refused",  # the request as it was written
    "rate",
    "unreachable",
    "transient",  # 5xx, a time-out, a dropped connection, a garbled answer
]

# Gemini says "exceeded your current quota" of per-minute limits too, so those words prove nothing.
_NO_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance|credits)|credit[_ ]balance|(spend|usage)[_ ]limit|hard_limit"
    r"|limit: 0\b|PerDay",
    re.I,
)
_CUT_OFF = re.compile(r"could not finish the message|output limit (was |has been )?reached", re.I)
_NOT_CHAT = re.compile(
    r"(supported|available|served) (\w+ ){1,3}/?(v1/)?responses|use (the )?/?(v1/)?responses|not a chat model"
    r"|chatCompletion operation does not work|unsupported_api_for_model",
    re.I,
)
_BAD_KEY = re.compile(r"api[_ ]key[_ ](not valid|invalid|expired)|invalid_api_key|authentication_error", re.I)
_TOO_LONG = re.compile(
    r"context[_ ](length|size|window|limit)|(prompt|input)( is)? too (long|large)|request[_ ]too[_ ]large"
    r"|maximum (model|prompt) length|token count.{0,40}exceeds|reduce the length",
    re.I,
)
_NO_MODEL = re.compile(
    r"model_not_found|not a valid model|(invalid|unknown)[_ ]model|model.{0,80}(not found|not exist)", re.I
)
# Errors that arrive inside a 200 have a type and no status.
_STATUS_OF_TYPE = {"invalid_request_error": 400, "not_found_error": 404, "rate_limit_error": 429}


@dataclass(frozen=True)
class Fault:
    """Why a request gave fewer replies than it asked for."""

    cause: Cause
    message: str  # in the service's words
    status: int = 0
    parameter: str = ""
    retry_after: float | None = None


def read_fault(status: int, text: str, headers: Mapping[str, str]) -> Fault:
    """Classify an error body. A status of 200 means that the error came in place of an answer."""
    error = _error_in(text)
    if status == 200:
        code = str(error.get("code"))
        named = 429 if code == "rate_limit_exceeded" else _STATUS_OF_TYPE.get(str(error.get("type")), 200)
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else named
    message = str(error.get("message") or error.get("detail") or text)
    # OpenRouter says "Provider returned error" and puts the provider's own message in `metadata`.
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):
        message += f": {metadata['raw']}"
    if 300 <= status < 400:
        return Fault("moved", headers.get("location", "").partition("?")[0], status)
    wait = _retry_after(headers, text)
    return Fault(_cause(status, text, wait), message, status, str(error.get("param") or ""), wait)


def _cause(status: int, text: str, wait: float | None) -> Cause:
    if status == 401 or _BAD_KEY.search(text):
        return "key"
    if _NO_QUOTA.search(text) or (status == 402 and wait is None):
        return "quota"
    if 400 <= status < 500 and _CUT_OFF.search(text):
        return "cut_off"
    if 400 <= status < 500 and _NOT_CHAT.search(text):
        return "not_chat"
    if status == 413 or _TOO_LONG.search(text):
        return "context_full" if "size has been exceeded" in text else "too_long"
    if status in (402, 429):
        return "rate"
    if status in (404, 405) or _NO_MODEL.search(text):
        return "missing"
    if status == 403:
        return "key"
    return "refused" if 400 <= status < 500 and status not in (408, 409, 425) else "transient"


def _error_in(text: str) -> dict[str, Any]:
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        return {"message": re.sub(r"<[^<>]*>", " ", text)}  # a proxy's HTML page
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    return body if isinstance(body, dict) else {"message": body}


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    number = r"\d+(?:\.\d+)?"
    if re.fullmatch(number, value := headers.get("retry-after-ms", "")):
        return float(value) / 1000
    if re.fullmatch(number, value := headers.get("retry-after", "")):
        return float(value)
    if date := parsedate_tz(value):
        return max(0.0, mktime_tz(date) - time.time())
    in_body = re.search(rf'(?:"retryDelay":\s*"|(?:retry|try again) in )({number})s', text)
    return float(in_body[1]) if in_body else None
