"""Sending requests through OpenAI's or Anthropic's SDK, which have the same interface."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, cast

import httpx2

from fixvote.models.served.address import Address
from fixvote.models.served.exchange import Json, http_client


class SdkApi:
    """The part of an `Api` that posts."""

    sdk: ModuleType
    path: str

    def __init__(
        self,
        open_client: Callable[..., Any],
        address: Address,
        key: str,
        headers: Mapping[str, object],
        timeout: float,
    ) -> None:
        self.connection_error: type[Exception] = self.sdk.APIConnectionError
        self._headers = headers
        http = http_client(address, timeout)
        self._client = open_client(
            api_key=key or "none",  # with no key at all, the SDK would look for credentials of its own
            base_url=address.url,
            default_query=dict(address.query),
            max_retries=0,
            timeout=http.timeout,
            http_client=http,
        )

    def post(self, body: Json) -> httpx2.Response:
        try:
            response = self._client.post(
                self.path, cast_to=httpx2.Response, body=body, options={"headers": self._headers}, stream=True
            )
        except self.sdk.APIStatusError as error:
            response = error.response
        return cast(httpx2.Response, response)
