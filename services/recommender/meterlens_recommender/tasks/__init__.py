"""The recommender's jobs."""

from meterlens_recommender.campaigns.tasks import CAMPAIGN_JOBS
from meterlens_recommender.models import MODELS
from meterlens_recommender.tasks.fleet import FLEET
from meterlens_recommender.tasks.training import train
from meterlens_shared.jobs.fleet import fleet_jobs
from meterlens_shared.jobs.training import model_jobs
from meterlens_shared.schemas.recommender.offers import RecommenderTraining

JOBS = model_jobs(MODELS, RecommenderTraining, train) | fleet_jobs(FLEET) | CAMPAIGN_JOBS
