"""Messages go only to the tests' own servers. A hosted service's URL is parsed, and nothing is sent to it."""

import logging

import pytest

from meterlens_ebike.webhooks import sender
from meterlens_gateway.privacy.service import erase_customer
from meterlens_shared.errors import InvalidInput
from meterlens_shared.outbound.apprise_urls import HOSTED, SCHEMES, parse_destination
from meterlens_shared.store.records.meters import upsert_meters
from tests.services.ebike.alerts.desk import API, add_home, call, desk_client, listed, report
from tests.services.ebike.alerts.mailbox import MAIL_WARNINGS, PASSWORD
from tests.services.ebike.alerts.receiver import LOOPBACK, Receiver, eventually
from tests.support.in_process import assert_problem

pytestmark = pytest.mark.filterwarnings(*MAIL_WARNINGS)


@pytest.fixture
def platform(make_platform, monkeypatch):
    monkeypatch.setattr(sender, "FIRST_RETRY_S", 0.01)
    monkeypatch.setattr(sender, "POLL_EVERY_S", 0.05)
    return make_platform(webhook_allowed_networks=LOOPBACK)


def add_contact(client, url):
    return "/webhooks/" + call(client, "POST", "/webhooks", json={"apprise_url": url})["id"]


def test_an_email_is_retried_and_logged_like_a_webhook(platform, mailbox):
    add_home(platform, address="12 Mill Lane\r\nBcc: <b>@everyone")
    with platform.records.write() as connection:
        upsert_meters(connection, [{"id": "m1", "timezone": "Europe/London", "attributes": {"building": "磨坊"}}])
    mailbox.refusals.append("451 Try later")
    with desk_client(platform, [sender.send_forever]) as client:
        path = add_contact(client, mailbox.url())
        alert_id = report(platform, "confirmed")
        (delivery,) = eventually(lambda: listed(client, f"{path}/deliveries", status="delivered"))
        erase_customer(platform, "c1")
        mail, closing = mailbox.messages(2)
    assert [attempt["succeeded"] for attempt in delivery["attempts"]] == [False, True]
    assert mail["Subject"] == "E-bike charging: 12 Mill Lane Bcc: (b) at everyone (磨坊)"
    assert (mail["To"], mail["Bcc"], mail.get_content_type()) == ("desk@utility.example", None, "text/plain")
    assert "180 W from 20:00 BST on 2026-05-04" in mail.get_content()
    assert (closing["Subject"], alert_id in closing.get_content()) == ("E-bike alert withdrawn", True)


@pytest.mark.parametrize(
    ("url", "answer"),
    [
        ("mmost://{host}/the-token", b""),
        ("smseagle://the-token@{host}/15551234567", b'{"result": {"status": "ok"}}'),
    ],
    ids=["chat", "SMS"],
)
def test_chat_and_sms_get_the_address_and_follow_no_redirect(platform, receiver, url, answer):
    add_home(platform)
    receiver.replies += [(307, {"Location": "/elsewhere"}), (200, {})]
    receiver.answer = answer
    with desk_client(platform, [sender.send_forever]) as client:
        path = add_contact(client, url.format(host=f"127.0.0.1:{receiver.server_port}"))
        report(platform, "confirmed")
        (delivery,) = eventually(lambda: listed(client, f"{path}/deliveries", status="delivered"))
    assert delivery["tries"] == 2
    assert "/elsewhere" not in [message.path for message in receiver.received]
    assert b"E-bike charging: Home of c1" in receiver.received[-1].body


def test_credentials_are_neither_returned_nor_logged(platform, mailbox, caplog):
    caplog.set_level(logging.DEBUG)
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # the test's own server
    mailbox.refusals.append(f"554 Not with {PASSWORD}")
    with desk_client(platform) as client:
        created = client.post(f"{API}/webhooks", json={"apprise_url": mailbox.url()})
        path = f"{API}/webhooks/{created.json()['id']}"
        replies = [
            client.post(f"{path}/test"),
            client.get(f"{API}/webhooks"),
            client.patch(path, json={"apprise_url": mailbox.url(password=f"{PASSWORD}-wrong")}),
            client.post(f"{path}/test"),
            client.post(f"{path}/rotate-secret"),
            client.patch(path, json={"apprise_url": f"{mailbox.url()}&{PASSWORD}=1"}),
            client.patch(path, json={"apprise_url": f"twilio://{PASSWORD}"}),
            client.patch(path, json={"apprise_url": PASSWORD * 200}),
            client.post(f"{API}/webhooks", json={"url": mailbox.url()}),
        ]
    assert (created.json()["url"], created.json()["secret"], mailbox.received) == ("mailto://", None, [])
    assert [reply.status_code for reply in replies] == [200] * 4 + [409] + [422] * 4
    assert PASSWORD not in "".join(reply.text for reply in (created, *replies)) + caplog.text


def test_a_destination_is_judged_by_the_address_that_is_dialled(make_platform, mailbox, receiver):
    with desk_client(make_platform(webhook_allowed_networks=["192.0.2.0/24"])) as client:
        reply = client.post(f"{API}/webhooks", json={"apprise_url": mailbox.url()})
        assert_problem(reply, 422, "invalid_input", "METERLENS_WEBHOOK_ALLOWED_NETWORKS")
        for url in (mailbox.url(host="localhost"), f"mmost://localhost:{receiver.server_port}/token"):
            assert "private or reserved" in call(client, "POST", f"{add_contact(client, url)}/test")["error"]
    assert (mailbox.logins, receiver.received) == (0, [])


def test_no_proxy_is_used(platform, receiver, monkeypatch):
    receiver.replies.append((200, {}))
    with Receiver() as proxy, desk_client(platform) as client:
        monkeypatch.setenv("http_proxy", proxy.url)
        path = add_contact(client, f"mmost://127.0.0.1:{receiver.server_port}/token")
        assert call(client, "POST", f"{path}/test")["succeeded"]
    assert (len(receiver.received), proxy.received) == (1, [])


@pytest.mark.parametrize(
    ("url", "encrypted"),
    [
        ("mailtos://user:secret@smtp.utility.example?from=a@utility.example&to=b@utility.example", True),
        ("mailtos://user:secret@smtp.utility.example?mode=insecure", False),
        ("mailto://user:secret@smtp.utility.example", False),
        ("twilio://AC0123:token@15551234567/15557654321", True),
        ("slack://T1/B2/c3", True),
        ("tgram://123456789:token/1234", True),
        ("mmosts://chat.utility.example/token", True),
        ("mmost://chat.utility.example/token", False),
    ],
)
def test_what_counts_as_encrypted(url, encrypted):
    assert parse_destination(url).encrypted is encrypted


@pytest.mark.parametrize(
    "url", ["syslog://", "slack://T1/B2/c3?template=card.json", "mmosts://chat.example/t?verify=no", "mailto://", "x"]
)
def test_local_services_files_and_broken_urls_are_refused(url):
    with pytest.raises(InvalidInput, match="apprise_url"):
        parse_destination(url)


def test_apprise_has_every_scheme_and_no_plain_form_of_the_hosted_ones():
    from apprise.plugins import N_MGR

    assert [scheme for scheme in SCHEMES if scheme not in N_MGR] == []
    assert [scheme for scheme in HOSTED if N_MGR[scheme].protocol] == []
