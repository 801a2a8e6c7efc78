"""Each of a campaign's writes is killed before each commit in turn. It must have acted wholly or not at all."""

from datetime import timedelta
from itertools import count

from sqlalchemy import select

from meterlens_recommender.campaigns.service import campaigns, results
from meterlens_shared.clock import now
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.recommender.campaigns import NewCampaign
from meterlens_shared.store.tables import campaigns as tables
from meterlens_shared.store.tables.operations import fleet_results
from tests.services.recommender.town import add_customers, settle
from tests.support.faults import Killed, expire_leases, killed_before_commit
from tests.support.in_process import run_jobs

ADMIN = Caller(key_id="test", scopes=["admin"])
IDS = [f"new{number}" for number in range(6)]


def stored(platform):
    with platform.records.read() as connection:
        queries = (
            select(one).order_by(*one.primary_key) for one in (tables.campaigns, tables.campaign_members, fleet_results)
        )
        return [connection.execute(query).all() for query in queries]


def after_every_kill(platform, write):
    """Repeat a write until it gets past its last commit, and check that no earlier attempt left anything."""
    before = stored(platform)
    for commits in count():
        try:
            with killed_before_commit(platform, commits):
                outcome = write()
        except Killed:
            assert stored(platform) == before, commits
        else:
            break
    assert commits > 0
    return outcome


def test_a_campaign_is_made_ended_and_deleted_wholly_or_not_at_all(each_api):
    api, platform = each_api, each_api.platform
    settle(platform, 30)
    add_customers(platform, {id_: {} for id_ in IDS})
    api.train()
    api.run_fleet()
    request = NewCampaign(offer_id="solar", customer_ids=IDS, control_share=0.5)

    campaign = after_every_kill(platform, lambda: campaigns.create_campaign(platform, request, ADMIN))
    (row,), members, run = stored(platform)
    targets = {member.customer_id for member in members if member.group == "target"}
    assert (row.id, len(members), len(targets)) == (campaign.id, 6, 3)
    assert {one.customer_id for one in run if one.customer_id in IDS and "solar" in str(one.rows)} == targets

    end = now() + timedelta(days=30)
    assert after_every_kill(platform, lambda: campaigns.set_end(platform, campaign.id, end)).end == end
    after_every_kill(platform, lambda: campaigns.delete_campaign(platform, campaign.id))
    assert stored(platform)[:2] == [[], []]
    assert all("solar" in api.scores(id_) for id_ in IDS)


def test_the_results_job_gives_the_same_wherever_it_is_cut_off(each_api):
    api, platform = each_api, each_api.platform
    ids, _ = settle(platform, 10, rated=False)
    request = NewCampaign(offer_id="solar", customer_ids=ids, start=now() - timedelta(days=9))
    campaign = campaigns.create_campaign(platform, request, ADMIN)
    api.tell(ids[0], "solar", "accepted")
    to = now()
    expected = results.get_results(platform, campaign.id, to)
    assert expected.targets.accepted + expected.controls.accepted == 1

    for commits in count():
        job = results.submit_results(platform, campaign.id, to, "test")
        try:
            with killed_before_commit(platform, commits):
                run_jobs(platform)
            break
        except Killed:
            expire_leases(platform)
            run_jobs(platform)
        finally:
            assert platform.jobs.get(job.id).result == expected.model_dump(mode="json"), commits
    assert commits >= 3
