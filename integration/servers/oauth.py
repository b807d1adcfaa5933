"""An authorization server on Authlib. Authlib has no RFC 8693 grant, so that one is built on its base class."""

import threading
import time
from dataclasses import dataclass
from typing import Any, Self

import jwt
from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import ClientMixin, InvalidRequestError, JsonResponse
from authlib.oauth2.rfc6749.grants import BaseGrant, ClientCredentialsGrant, TokenEndpointMixin
from flask import Flask, request
from werkzeug.serving import make_server

from harness import Json, TokenIssuer
from harness.command import CLIENT_SECRET

CLIENT_ID = "toolgate"
TOKEN_EXCHANGE_GRANT = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN_TYPE = "urn:ietf:params:oauth:token-type:access_token"
AUTH_METHODS = ["client_secret_basic", "client_secret_post"]


@dataclass(frozen=True)
class IssuedToken:
    subject: str | None
    form: dict[str, str]


class RegisteredClient(ClientMixin):
    def get_client_id(self) -> str:
        return CLIENT_ID

    def check_client_secret(self, client_secret: str) -> bool:
        return client_secret == CLIENT_SECRET

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return method in AUTH_METHODS

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in (TOKEN_EXCHANGE_GRANT, ClientCredentialsGrant.GRANT_TYPE)

    def get_allowed_scope(self, scope: str | None) -> str:
        return scope or ""


class ServiceGrant(ClientCredentialsGrant[Any, Any]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS


def build_exchange_grant(token_issuer: TokenIssuer) -> type:
    class ExchangeGrant(BaseGrant[Any, Any], TokenEndpointMixin):
        GRANT_TYPE = TOKEN_EXCHANGE_GRANT
        TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS

        def validate_token_request(self) -> None:
            self.request.client = self.authenticate_token_endpoint_client()
            if request.form.get("subject_token_type") != ACCESS_TOKEN_TYPE:
                raise InvalidRequestError("subject_token_type must name an access token")
            key = jwt.PyJWK(token_issuer.jwks["keys"][0])
            try:
                claims = jwt.decode(request.form.get("subject_token", ""), key, audience=token_issuer.audience)
            except jwt.InvalidTokenError as error:
                raise InvalidRequestError("subject_token is not valid") from error
            self.request.user = claims["sub"]

        def create_token_response(self) -> JsonResponse:
            token = self.generate_token(self.request.user, request.form.get("scope"), include_refresh_token=False)
            self.save_token(token)
            return JsonResponse({**token, "issued_token_type": ACCESS_TOKEN_TYPE}, headers=self.TOKEN_RESPONSE_HEADER)

    return ExchangeGrant


class OAuthServer:
    """Issues opaque tokens, and exchanges the JWTs that `token_issuer` signed."""

    def __init__(self, token_issuer: TokenIssuer) -> None:
        self.issued: dict[str, IssuedToken] = {}
        """Keyed by the `Authorization` header value that carries the token."""
        self.lifetime = 3600
        self.delay = 0.0
        self.is_down = False

        app = Flask(__name__)
        self._authlib: AuthorizationServer[Any, Any] = AuthorizationServer(app, self._find_client, self._save_token)
        self._authlib.register_grant(ServiceGrant)
        self._authlib.register_grant(build_exchange_grant(token_issuer))
        app.post("/token")(self._handle_token_request)
        self._http_server = make_server("127.0.0.1", 0, app, threaded=True)
        self.token_url = f"http://127.0.0.1:{self._http_server.server_port}/token"

    def __enter__(self) -> Self:
        threading.Thread(target=self._http_server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._http_server.shutdown()

    def _find_client(self, client_id: str) -> RegisteredClient | None:
        return RegisteredClient() if client_id == CLIENT_ID else None

    def _save_token(self, token: Json, oauth_request: Any) -> None:
        token["expires_in"] = self.lifetime
        self.issued[f"Bearer {token['access_token']}"] = IssuedToken(oauth_request.user, request.form.to_dict())

    def _handle_token_request(self) -> Any:
        time.sleep(self.delay)
        return ("unavailable", 503) if self.is_down else self._authlib.create_token_response()
