"""The loop that subscribes to the broker, and acknowledges each message once what it shows is stored.

The broker keeps one session, with the messages that are not yet acknowledged, and one replica at a time holds it.
A shared subscription would reorder a meter's windows, and strand a share of them with each replica that is replaced.
"""

import asyncio
import logging
import ssl
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

import aiomqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions
from prometheus_client import Counter, Gauge

from meterlens_ebike.mqtt.repository import LEASE_S, SessionLease
from meterlens_ebike.mqtt.service import MeterMessage, take_messages
from meterlens_shared.failures import as_problem
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.settings import Settings

log = logging.getLogger("meterlens.ebike")

CONNECTED = Gauge("meterlens_mqtt_connected", "1 on the replica that is subscribed to the broker")
MESSAGES = Counter("meterlens_mqtt_messages", "MQTT messages, by what became of them", ["outcome"])

RETRY_AFTER_S = 2.0
MAX_BATCH = 100  # and the most that the broker may have unacknowledged
_SESSION_LASTS_S = 7 * DAY_S


class _Inbox(asyncio.Queue[aiomqtt.Message]):
    """Drops QoS 0 messages when far behind. The broker holds back only those that wait for an acknowledgement."""

    def put_nowait(self, message: aiomqtt.Message) -> None:
        if message.qos == 0 and self.qsize() >= 10 * MAX_BATCH:
            MESSAGES.labels("dropped").inc()
        else:
            super().put_nowait(message)


async def consume_forever(platform: Platform) -> None:
    """Consume while this replica holds the lease. After any failure, the broker sends what was unacknowledged again."""
    if platform.settings.mqtt_url is None:
        return
    lease = SessionLease(platform)
    try:
        while True:
            try:
                if await asyncio.to_thread(lease.hold):
                    await _consume_while_leased(platform, lease)
            except aiomqtt.MqttError as error:
                log.warning("The MQTT broker is unreachable or refuses: %s", error)
            except Exception as error:
                as_problem(error)  # logs it
            await asyncio.to_thread(lease.release)  # another replica may fare better
            await asyncio.sleep(RETRY_AFTER_S)
    finally:
        await asyncio.to_thread(lease.release)


async def _consume_while_leased(platform: Platform, lease: SessionLease) -> None:
    consuming = asyncio.create_task(_consume(platform))
    try:
        while not consuming.done() and await asyncio.to_thread(lease.hold):
            await asyncio.wait([consuming], timeout=LEASE_S / 3)
        if consuming.done():
            consuming.result()
    finally:
        consuming.cancel()
        await asyncio.gather(consuming, return_exceptions=True)


async def _consume(platform: Platform) -> None:
    async with _make_client(platform.settings) as client:
        # A retained window would come again at every connection, and make a dead meter seem alive.
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        (granted,) = await client.subscribe(f"{platform.settings.mqtt_topic_prefix}/meters/+/windows", options=options)
        if granted != 1:
            raise aiomqtt.MqttError(f"it answered the subscription at QoS 1 with {granted}")
        with CONNECTED.track_inprogress():
            async for first in client.messages:
                waiting = min(len(client.messages), MAX_BATCH - 1)
                await _take(platform, client, [first, *[await anext(client.messages) for _ in range(waiting)]])


async def _take(platform: Platform, client: aiomqtt.Client, messages: Sequence[aiomqtt.Message]) -> None:
    received = [MeterMessage(message.topic.value.split("/")[-2], message.payload) for message in messages]
    refusals = await asyncio.to_thread(take_messages, platform, received)
    for message in messages:
        client._client.ack(message.mid, message.qos)
    MESSAGES.labels("stored").inc(len(messages) - len(refusals))
    MESSAGES.labels("refused").inc(len(refusals))
    for meter_id, problem in refusals:
        topic = f"{platform.settings.mqtt_topic_prefix}/meters/{meter_id}/errors"
        await client.publish(topic, problem.model_dump_json())


def _make_client(settings: Settings) -> aiomqtt.Client:
    assert settings.mqtt_url is not None
    url = urlsplit(str(settings.mqtt_url.get_secret_value()))
    is_encrypted = url.scheme == "mqtts"
    session = Properties(PacketTypes.CONNECT)
    session.SessionExpiryInterval = _SESSION_LASTS_S
    session.ReceiveMaximum = MAX_BATCH
    client = aiomqtt.Client(
        str(url.hostname),
        url.port or (8883 if is_encrypted else 1883),
        username=url.username and unquote(url.username),
        password=url.password and unquote(url.password),
        tls_context=ssl.create_default_context() if is_encrypted else None,
        identifier=settings.mqtt_client_id,
        protocol=aiomqtt.ProtocolVersion.V5,
        clean_start=False,
        properties=session,
        queue_type=_Inbox,
    )
    client._client.manual_ack_set(True)  # aiomqtt acknowledges on arrival, and only the paho client in it can wait
    return client
