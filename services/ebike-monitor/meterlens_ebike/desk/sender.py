"""The loop that delivers webhooks. Every replica runs one, in the service and not in a worker, so no job delays it.

Its store calls have threads of their own, apart from those that requests queue for.
"""

import asyncio
from collections import Counter

from meterlens_ebike.desk.courier import Courier
from meterlens_ebike.desk.news import listening, wait_for
from meterlens_ebike.desk.outbox import Claim, claim_due, settle
from meterlens_shared.failures import as_problem
from meterlens_shared.platform import Platform

IN_FLIGHT_PER_WEBHOOK = 16
LOOK_EVERY_S = 1.0


async def send_forever(platform: Platform) -> None:
    busy: Counter[str] = Counter()

    async def deliver(claim: Claim) -> None:
        try:
            attempt, asked_s = await courier.post(claim.message)
            await asyncio.to_thread(settle, platform, claim, attempt, asked_s)
            if attempt.succeeded:  # a failing receiver's backlog waits for the next look, and so cannot hog the store
                news.set()
        except Exception as error:
            as_problem(error)  # logs it; the lease runs out and the message is sent again
        finally:
            busy[claim.webhook_id] -= 1

    with listening(platform) as news:
        async with Courier(platform.settings) as courier, asyncio.TaskGroup() as attempts:
            while True:
                try:
                    for claim in await asyncio.to_thread(claim_due, platform, dict(busy), IN_FLIGHT_PER_WEBHOOK):
                        busy[claim.webhook_id] += 1
                        attempts.create_task(deliver(claim))
                except Exception as error:
                    as_problem(error)
                await wait_for(news, LOOK_EVERY_S)
