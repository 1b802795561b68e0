"""Issues the webhook's certificates. Each process signs its own, and adds it to the webhook's `caBundle`."""

import hashlib
import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from verticalsizer.kube.times import HOUR

_CLOCK_SKEW = HOUR
_MAX_BUNDLE_CERTIFICATES = 8  # Otherwise the certificates of replicas that are gone would pile up in the bundle.


@dataclass(frozen=True, slots=True)
class ServingCertificate:
    """A self-signed certificate and its private key."""

    certificate: x509.Certificate
    pem: bytes  # The certificate, followed by the private key.
    issued: float

    @classmethod
    def issue(cls, host: str, holder: str, lifetime: float, now: float) -> Self:
        """Create a key and a certificate for `host`.

        `holder` identifies the replica, and stays the same when it restarts. Its hash goes into the subject, so that
        `merged_bundle` can drop the replica's earlier certificates.
        """
        key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
        parts = {
            NameOID.ORGANIZATIONAL_UNIT_NAME: hashlib.sha256(holder.encode()).hexdigest(),
            NameOID.COMMON_NAME: f"verticalsizer-{serial:x}",
        }
        name = x509.Name([x509.NameAttribute(*part) for part in parts.items()])
        start, end = (datetime.fromtimestamp(time, UTC) for time in (now - _CLOCK_SKEW, now + lifetime))
        certificate = (
            x509.CertificateBuilder(
                name, name, key.public_key(), serial, start.replace(tzinfo=None), end.replace(tzinfo=None)
            )
            .add_extension(x509.SubjectAlternativeName([_general_name(host)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(key, hashes.SHA256())
        )
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        return cls(certificate, certificate.public_bytes(Encoding.PEM) + private, now)


def merged_bundle(bundle: bytes, own: list[ServingCertificate], now: float) -> bytes:
    """Return a `caBundle` with our own certificates, and the newest unexpired ones of the other replicas."""
    ours = [identity.certificate for identity in own]
    valid = [each for each in _valid_in(bundle, now) if _holder(each) != _holder(ours[0])]
    newest = sorted(valid, key=lambda each: each.not_valid_before_utc)[len(ours) - _MAX_BUNDLE_CERTIFICATES :]
    return b"".join(sorted(each.public_bytes(Encoding.PEM) for each in (*ours, *newest)))


def has_valid_certificate(bundle: bytes, now: float) -> bool:
    return bool(_valid_in(bundle, now))


def _holder(certificate: x509.Certificate) -> object:
    return certificate.subject.get_attributes_for_oid(NameOID.ORGANIZATIONAL_UNIT_NAME)


def _valid_in(bundle: bytes, now: float) -> list[x509.Certificate]:
    try:
        return [each for each in x509.load_pem_x509_certificates(bundle) if each.not_valid_after_utc.timestamp() > now]
    except ValueError:  # The bundle is empty or damaged.
        return []


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
