"""A service's part in a fleet run, without the run."""


def fleet_versions(fleet, platform, customer_ids):
    """Return the version of each customer's data, or their error."""
    found = fleet.read(platform, list(customer_ids))
    return {id_: one if isinstance(one, Exception) else one.version for id_, one in found.items()}


def fleet_rows(fleet, platform, customer_ids):
    """Return each customer's rows from the live model, or their error."""
    found = dict(fleet.read(platform, list(customer_ids)))
    inputs = {id_: one for id_, one in found.items() if not isinstance(one, Exception)}
    return found | dict(fleet.rows(platform, fleet.models.live(platform), inputs))
