from tests.support.product import DEMO_CUSTOMER, SECTIONS, Demo


def test_a_restarted_demo_keeps_its_verdicts_and_notes(tmp_path):
    with Demo(tmp_path) as demo:
        (alert,) = demo.call("GET", "/v1/ebike-monitor/alerts", params={"meter_id": DEMO_CUSTOMER})["items"]
        route = f"/v1/ebike-monitor/alerts/{alert['id']}"
        demo.call("PUT", f"{route}/verdict", json={"verdict": True, "note": "In the stairwell."})
        demo.stop()
        demo.start()
        kept = demo.call("GET", route)
        view = demo.call("GET", f"/v1/customers/{DEMO_CUSTOMER}/view")
    assert (kept["verdict"], kept["note"]) == (True, "In the stairwell.")
    assert {view[section]["status"] for section in SECTIONS} == {"ok"}
