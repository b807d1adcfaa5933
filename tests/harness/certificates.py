"""A temporary certificate authority for TLS tests."""

import datetime
import ssl
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class CertificateAuthority:
    def __init__(self, directory: Path, name: str) -> None:
        self._directory = directory
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name.from_rfc4514_string(f"CN={name}")
        self.file = directory / f"{name}.pem"
        self.file.write_bytes(
            self._sign_certificate(self._name, self._key, x509.BasicConstraints(ca=True, path_length=None))
        )

    def issue_certificate(self, name: str) -> Path:
        """Writes a PEM file with a key and a certificate for `name`, which is a host name or a URI."""
        key = ec.generate_private_key(ec.SECP256R1())
        alternative_name = x509.UniformResourceIdentifier(name) if "://" in name else x509.DNSName(name)
        certificate = self._sign_certificate(
            x509.Name.from_rfc4514_string("CN=leaf"), key, x509.SubjectAlternativeName([alternative_name])
        )
        encoding = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        file = self._directory / f"{x509.random_serial_number():x}.pem"
        file.write_bytes(certificate + key.private_bytes(*encoding))
        return file

    def create_client_context(self, identity: Path | None = None) -> ssl.SSLContext:
        """A TLS context that trusts this authority and presents the client certificate `identity`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.file)
        if identity:
            context.load_cert_chain(identity)
        return context

    def _sign_certificate(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType
    ) -> bytes:
        now = datetime.datetime.now(datetime.UTC)
        day = datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        certificate = builder.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return certificate.public_bytes(serialization.Encoding.PEM)
