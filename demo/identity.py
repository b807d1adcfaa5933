"""A mock identity provider. Its key exists only for the lifetime of the process."""

import json
import time
from collections.abc import Mapping

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

ISSUER = "https://id.example.com"
LIFETIME_SECONDS = 12 * 3600

CALLERS: dict[str, dict[str, object]] = {
    "clerk": {"sub": "nora", "roles": ["clerk"], "region": "north"},
    "manager": {"sub": "max", "roles": ["manager"]},
}


class TokenIssuer:
    def __init__(self, audience: str) -> None:
        self.audience = audience
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.jwks = json.dumps({"keys": [{**ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True), "alg": "ES256"}]})

    def issue_token(self, claims: Mapping[str, object]) -> str:
        standard_claims = {"iss": ISSUER, "aud": self.audience, "exp": int(time.time()) + LIFETIME_SECONDS}
        return jwt.encode({**standard_claims, **claims}, jwt.Key.load(self.key, "ES256"), "ES256")
