"""Computes a large campaign's results in a worker."""

from datetime import datetime

from meterlens_recommender.campaigns.service.campaigns import get_campaign
from meterlens_recommender.campaigns.service.results import RESULTS_JOB, compute_results
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.schemas.recommender.campaigns import CampaignResults


def measure(job: RunningJob) -> CampaignResults:
    campaign = get_campaign(job.platform, job.params["campaign_id"])
    return compute_results(job.platform, campaign, datetime.fromisoformat(job.params["to"]), job.progress)


CAMPAIGN_JOBS = {RESULTS_JOB: measure}
