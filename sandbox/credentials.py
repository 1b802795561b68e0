"""The cluster's certificates and kubeconfig files."""

import json
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from sandbox.network import NODE_IP


class KeyPair(NamedTuple):
    certificate: Path
    key: Path

    def as_user(self) -> dict[str, str]:
        return {"client-certificate": str(self.certificate), "client-key": str(self.key)}


class Credentials:
    def __init__(self, directory: Path, server_url: str) -> None:
        directory.mkdir()
        self._directory, self._server_url = directory, server_url
        self._authority_key = ec.generate_private_key(ec.SECP256R1())
        self.authority = self.issue("authority", "CN=sandbox").certificate
        self.server = self.issue("server", "CN=server")
        self.admin = self.issue("admin", "CN=admin,O=system:masters")
        self.token_key = self.issue("tokens", "CN=tokens").key

    def issue(self, name: str, subject: str) -> KeyPair:
        is_authority = name == "authority"
        key = self._authority_key if is_authority else ec.generate_private_key(ec.SECP256R1())
        now = datetime.now(UTC)
        addresses = [x509.IPAddress(ip_address(address)) for address in ("127.0.0.1", NODE_IP)]
        builder = (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(subject))
            .issuer_name(x509.Name.from_rfc4514_string("CN=sandbox"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=30))
            .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([*addresses, x509.DNSName("localhost")]), critical=False)
            # Python 3.13 rejects a certificate chain that lacks the next three extensions.
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._authority_key.public_key()), False)
            .add_extension(x509.KeyUsage(True, False, False, False, False, is_authority, False, False, False), True)
        )
        pair = KeyPair(self._directory / f"{name}.crt", self._directory / f"{name}.key")
        pair.certificate.write_bytes(builder.sign(self._authority_key, SHA256()).public_bytes(Encoding.PEM))
        pair.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()))
        return pair

    def write_kubeconfig(self, name: str, user: dict[str, str], namespace: str = "default") -> Path:
        cluster = {"server": self._server_url, "certificate-authority": str(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": name, "namespace": namespace}}],
        }
        path = self._directory / f"{name}.kubeconfig"
        path.touch(mode=0o600)
        path.write_text(json.dumps(config))
        return path
