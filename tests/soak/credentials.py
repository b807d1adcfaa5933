"""Backend credentials that come from a mock token endpoint."""

from harness import Backend, Json

ENVIRONMENT = {"SOAK_CLIENT_SECRET": "a-secret-for-tests-only"}


def build_credential(issuer: Backend, mode: str, resource: str = "https://api.example.com") -> Json:
    return {
        "mode": mode,
        "tokenUrl": f"{issuer.url}/token",
        "clientId": "toolgate",
        "clientSecretEnv": "SOAK_CLIENT_SECRET",
        "resource": resource,
    }
