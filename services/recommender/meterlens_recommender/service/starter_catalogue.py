"""24 offers in the six categories of Zhou Lei et al. The paper names the categories only: the offers are examples."""

from meterlens_shared.schemas.audience import Condition
from meterlens_shared.schemas.recommender.offers import Offer

# A customer without a class may be either.
_ELIGIBILITY = {
    "everyone": [],
    "homes": [Condition(attribute="class", one_of=["household"], if_missing="eligible")],
    "businesses": [Condition(attribute="class", one_of=["business"])],
}

_OFFERS = {
    "new retail": [
        ("green-tariff", "Renewable tariff", "everyone", "Supply matched by renewable generation."),
        ("time-of-use-tariff", "Time-of-use tariff", "everyone", "Cheaper power outside the peak hours."),
        ("ev-tariff", "Overnight charging tariff", "everyone", "A low night rate for charging a vehicle."),
        ("appliance-trade-in", "Appliance trade-in", "homes", "A discount on an efficient appliance for an old one."),
    ],
    "smart hardware": [
        (
            "smart-thermostat",
            "Smart thermostat",
            "everyone",
            "Heating and cooling that follow a schedule and the price.",
        ),
        ("smart-plugs", "Smart plugs", "homes", "Switches off what idles on standby."),
        ("energy-display", "Energy display", "everyone", "Shows use and cost as they happen."),
        ("ev-charger", "Smart vehicle charger", "everyone", "A wall charger that picks the cheap hours."),
    ],
    "managed maintenance": [
        ("wiring-check", "Wiring safety check", "everyone", "A yearly inspection of the wiring and its protection."),
        (
            "heating-service",
            "Heating and cooling service plan",
            "everyone",
            "Regular servicing, with repairs included.",
        ),
        ("solar-care", "Solar panel care", "everyone", "Cleaning, monitoring and inverter repairs."),
        ("switchgear-care", "Switchgear maintenance", "businesses", "Upkeep of the site's transformer and switchgear."),
    ],
    "energy efficiency": [
        ("energy-audit", "Energy audit", "everyone", "A visit, and a ranked list of savings."),
        ("led-retrofit", "LED lighting", "everyone", "Supply and fitting of efficient lighting."),
        ("heat-pump", "Heat pump", "everyone", "Replaces a boiler or direct electric heating."),
        ("insulation", "Insulation", "everyone", "Roof and wall insulation, and draught proofing."),
    ],
    "mobile storage": [
        ("portable-battery", "Portable power station", "everyone", "A battery for outages and for the outdoors."),
        (
            "battery-swap",
            "E-bike battery swap",
            "homes",
            "Charged batteries from a cabinet, so none is charged indoors.",
        ),
        (
            "mobile-charging",
            "Mobile vehicle charging",
            "everyone",
            "A charge that comes to where the vehicle is parked.",
        ),
        ("storage-trailer", "Battery trailer", "businesses", "Storage on wheels, for peaks and planned outages."),
    ],
    "equipment rental": [
        ("solar-lease", "Rooftop solar lease", "everyone", "Panels for a monthly fee, with nothing to pay up front."),
        ("battery-lease", "Battery lease", "everyone", "Stores cheap or home-made power for the evening."),
        ("water-heater-rental", "Water heater rental", "homes", "An efficient water heater, serviced and replaced."),
        ("transformer-rental", "Transformer rental", "businesses", "Extra capacity for a season or a building site."),
    ],
}

STARTER_OFFERS = [
    Offer(
        id=offer_id, name=name, category=category, description=description, paused=False, eligibility=_ELIGIBILITY[whom]
    )
    for category, offers in _OFFERS.items()
    for offer_id, name, whom, description in offers
]
