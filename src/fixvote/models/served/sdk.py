"""Sending requests through OpenAI's or Anthropic's SDK, which have the same interface."""

import re
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, cast

import httpx2

from fixvote.models.served.address import Address
from fixvote.models.served.exchange import Json, http_client

_PLAIN_HEADERS = re.compile(
    r"host|accept(-encoding)?|connection|content-(length|type)|user-agent|anthropic-version"
)
_NO_KEY = "no-key"  # with no key at all, an SDK would look for credentials of its own


class SdkApi:
    """The part of an `Api` that posts."""

    sdk: ModuleType
    path: str

    def __init__(
        self,
        open_client: Callable[..., Any],
        address: Address,
        credentials: Mapping[str, str],
        timeout: float,
    ) -> None:
        self.connection_error: type[Exception] = self.sdk.APIConnectionError
        self._address, self._credentials = address, credentials
        http = http_client(address, timeout)
        http.event_hooks = {"request": [self._set_headers]}
        self._client = open_client(
            api_key=_NO_KEY,
            base_url=address.url,
            default_query=dict(address.query),
            max_retries=0,
            timeout=http.timeout,
            http_client=http,
        )

    def post(self, body: Json) -> httpx2.Response:
        try:
            response = self._client.post(self.path, cast_to=httpx2.Response, body=body, stream=True)
        except self.sdk.APIStatusError as error:
            response = error.response
        return cast(httpx2.Response, response)

    def _set_headers(self, request: httpx2.Request) -> None:
        """An SDK adds headers from its provider's variables: an organisation, a project, a gateway's token.

        Each release reads more of them, so any other address gets only the headers that are listed here.
        """
        for name, value in list(request.headers.items()):
            is_allowed = self._address.is_kinds_own or _PLAIN_HEADERS.fullmatch(name)
            if not is_allowed or value in (_NO_KEY, f"Bearer {_NO_KEY}"):
                del request.headers[name]
        request.headers.update(self._credentials)
