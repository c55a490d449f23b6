"""A private certificate authority, and the built-in broker's server certificate. All values are PEM."""

import ipaddress
from datetime import UTC, datetime
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# A Pi has no battery-backed clock, and nothing renews the certificate, so validity must not depend on the date.
_VALID_FROM, _VALID_UNTIL = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1")
_KEY_USAGES = (
    "digital_signature content_commitment key_encipherment data_encipherment key_agreement "
    "key_cert_sign crl_sign encipher_only decipher_only"
).split()


class KeyPair(NamedTuple):
    certificate: bytes
    private_key: bytes


def create_authority(host_name: str) -> KeyPair:
    key, name = ec.generate_private_key(ec.SECP256R1()), _build_name(f"mien CA {host_name}")
    builder = (
        _start_certificate(name, key, "key_cert_sign")
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
    )
    return _encode_key_pair(builder.sign(key, hashes.SHA256()), key)


def create_server_certificate(authority: KeyPair, host_name: str, extra_hosts: list[str]) -> KeyPair:
    """Valid for `host_name`, its mDNS name, loopback and `extra_hosts`. Raises ValueError for an invalid input."""
    key = ec.generate_private_key(ec.SECP256R1())
    authority_key = serialization.load_pem_private_key(authority.private_key, None)
    authority_certificate = x509.load_pem_x509_certificate(authority.certificate)
    if not isinstance(authority_key, ec.EllipticCurvePrivateKey):
        raise ValueError("the authority's key is not an elliptic-curve key")
    hosts = dict.fromkeys((f"{host_name}.local", host_name, *_LOOPBACK_HOSTS, *extra_hosts))
    builder = (
        _start_certificate(_build_name(host_name), key, "digital_signature")
        .issuer_name(authority_certificate.subject)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(map(_parse_host, hosts)), critical=False)
    )
    return _encode_key_pair(builder.sign(authority_key, hashes.SHA256()), key)


def read_certificate_hosts(certificate: bytes) -> list[str]:
    names = x509.load_pem_x509_certificate(certificate).extensions.get_extension_for_class(x509.SubjectAlternativeName)
    return [str(name.value) for name in names.value]


def _start_certificate(subject: x509.Name, key: ec.EllipticCurvePrivateKey, usage: str) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(_VALID_FROM)
        .not_valid_after(_VALID_UNTIL)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.KeyUsage(**{name: name == usage for name in _KEY_USAGES}), critical=True)
    )


def _build_name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name[:64])])


def _parse_host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())


def _encode_key_pair(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> KeyPair:
    pem = serialization.Encoding.PEM
    private_key = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return KeyPair(certificate.public_bytes(pem), private_key)
