"""Times `import meterlens`: the client's calls, and the analyses that need no server."""

import time

import meterlens
from benchmarks.interfaces.inputs import Size, folder_source, power, readings_csv
from tests.support.product import Product


def time_python(product: Product, size: Size) -> dict[str, float]:
    """Time each call once. The first of each kind in a process also loads its libraries and its model."""
    timings = {}

    def timed(function, *arguments, **options):
        began = time.perf_counter()
        result = function(*arguments, **options)
        timings[function.__qualname__] = time.perf_counter() - began
        return result

    (file := product.folder / "python.csv").write_bytes(readings_csv(size))
    zone = product.call("GET", f"/v1/meters/{size.customer}")["timezone"]
    with meterlens.Client(product.url, product.key, progress=False) as client:
        timed(client.import_data, "readings", timed(meterlens.read_meter_file, file, timezone=zone).frame)
        timed(client.table, "/v1/customers")
        readings = timed(client.readings, size.customer).frame
        for call in (client.forecast, client.breakdown, client.equipment, client.view):
            timed(call, size.customer)
        timed(client.disaggregate, power(size))
        source = f"python-{size.batch}"
        timed(client.save_source, source, **folder_source(product.folder / source, size))
        timed(client.test_source, source)
        timed(client.fetch_source, source)
    for analysis in (meterlens.forecast, meterlens.equipment, meterlens.disaggregate):
        timed(analysis, readings, timezone=zone)
    return timings
