"""A minimal identity provider: one key, its JWKS, and tokens signed with it."""

import time
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

ISSUER = "https://id.example.com"
AUDIENCE = "https://mcp.example.com/mcp"


class TokenIssuer:
    def __init__(self, issuer: str = ISSUER, audience: str = AUDIENCE) -> None:
        self.issuer = issuer
        self.audience = audience
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        public_key = RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        self.jwks = {"keys": [{**public_key, "kid": "test", "alg": "RS256", "use": "sig"}]}

    def issue_token(self, without: tuple[str, ...] = (), **claims: Any) -> str:
        """A valid token for `alice`. `claims` override the defaults, and the claims in `without` are omitted."""
        payload = {"iss": self.issuer, "aud": self.audience, "sub": "alice", "exp": int(time.time()) + 3600, **claims}
        included_claims = {name: value for name, value in payload.items() if name not in without}
        return jwt.encode(included_claims, jwt.Key.load(self._key, "RS256"), "RS256", headers={"kid": "test"})
