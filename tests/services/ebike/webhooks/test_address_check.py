"""Addresses here are only judged as text. The only connection ever tried is to the tests' own receiver."""

from ipaddress import IPv4Network, IPv6Address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_shared.errors import InvalidInput
from meterlens_shared.outbound.address_check import check_url, refusal_reason
from meterlens_shared.schemas.ebike.webhooks import WebhookRequest
from tests.services.ebike.alerts.desk import API, call, desk_client
from tests.support.in_process import assert_problem

PRIVATE_V4 = ["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"]
PRIVATE_V4 += ["192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3"]
PRIVATE_V6 = ["::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fc00::/7", "fe80::/9", "ff00::/8"]


def addresses_in(networks):
    return st.sampled_from(networks).flatmap(lambda network: st.ip_addresses(network=network))


@given(addresses_in(PRIVATE_V4))
def test_a_private_ipv4_address_is_refused_in_each_of_its_forms(address):
    for text in (str(address), f"::ffff:{address}", str(IPv6Address(f"64:ff9b::{address}"))):
        assert "private or reserved" in refusal_reason(text, True, [])
        assert refusal_reason(text, False, [IPv4Network(address)]) is None


@given(addresses_in(PRIVATE_V6))
def test_a_private_ipv6_address_is_refused(address):
    assert "private or reserved" in refusal_reason(str(address), True, [ip_network("10.0.0.0/8")])


@pytest.mark.parametrize("address", ["11.0.0.1", "2a00::1", "64:ff9b::b00:1"])
def test_a_public_address_needs_https(address):
    assert refusal_reason(address, True, []) is None
    assert "unencrypted" in refusal_reason(address, False, [])


@pytest.mark.parametrize(
    "url",
    [
        "https://127.0.0.1/",
        "https://0x7f.1/",
        "https://2130706433/",
        "https://[::ffff:127.0.0.1]/",
        "https://LOCALHOST./",
        "http://desk.example/",
        "https://name:password@desk.example/",
    ],
)
def test_a_hopeless_url_is_refused_at_once(url):
    with pytest.raises(InvalidInput):
        check_url(str(WebhookRequest(url=url).url), [])


def test_the_api_checks_the_address(platform, receiver):
    with desk_client(platform) as client:
        for url, naming in ((receiver.url, "METERLENS_WEBHOOK_ALLOWED_NETWORKS"), ("file:///alerts", "url")):
            assert_problem(client.post(f"{API}/webhooks", json={"url": url}), 422, "invalid_input", naming)
        path = "/webhooks/" + call(client, "POST", "/webhooks", json={"url": "https://desk.example/"})["id"]
        assert_problem(client.patch(API + path, json={"url": receiver.url}), 422, "invalid_input")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_name_is_judged_by_the_address_that_it_resolves_to(make_platform, receiver, scheme):
    with desk_client(make_platform(webhook_allowed_networks=["192.0.2.0/24"])) as client:
        url = f"{scheme}://localhost:{receiver.server_port}/"
        attempt = call(client, "POST", f"/webhooks/{call(client, 'POST', '/webhooks', json={'url': url})['id']}/test")
    assert "private or reserved" in attempt["error"]
    assert receiver.received == []


def test_a_network_that_is_no_longer_allowed_is_not_reached(make_platform, receiver):
    with desk_client(make_platform(webhook_allowed_networks=["127.0.0.1/32"])) as client:
        path = f"/webhooks/{call(client, 'POST', '/webhooks', json={'url': receiver.url})['id']}/test"
        assert call(client, "POST", path)["succeeded"]
    with desk_client(make_platform()) as client:
        assert "127.0.0.1 is a private" in call(client, "POST", path)["error"]
    assert [message.event["type"] for message in receiver.received] == ["webhook.test"]
