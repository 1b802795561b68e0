"""Tests the `caBundle` that the operator's replicas share."""

from cryptography import x509

from verticalsizer.webhook.certificate import ServingCertificate, merged_bundle

NOW, DAY = 1_800_000_000, 86400


def bundle_after(holders):
    bundle, identities = (
        b"",
        [ServingCertificate.issue("host", holder, DAY, NOW + n) for n, holder in enumerate(holders)],
    )
    for identity in identities:
        bundle = merged_bundle(bundle, [identity], identity.issued)
    assert b"PRIVATE" not in bundle
    return set(x509.load_pem_x509_certificates(bundle)), [identity.certificate for identity in identities]


def test_a_replica_in_a_crash_loop_does_not_push_out_the_healthy_one():
    trusted, issued = bundle_after(["healthy"] + ["crashing"] * 20)
    assert trusted == {issued[0], issued[-1]}


def test_replicas_that_come_and_go_do_not_grow_it():
    trusted, issued = bundle_after(map(str, range(20)))
    assert trusted == set(issued[-8:])


def test_expired_certificates_and_damage_are_dropped():
    old, new = (ServingCertificate.issue("host", str(time), DAY, time) for time in (NOW, NOW + 2 * DAY))
    for bundle in (b"damaged", merged_bundle(b"", [old], NOW)):
        assert x509.load_pem_x509_certificates(merged_bundle(bundle, [new], new.issued)) == [new.certificate]
