"""A soft sensor for a SIMULATED polyester resin plant: train on 27 batches, then follow a new one live."""

import tempfile

from dod.sensors import LiveSensor, SoftSensor, simulate_plant

TIME = "time (h)"
LAB_DELAY = 20 / 60

logs, labs = simulate_plant(batches=33)
sensor = SoftSensor(lab_delay=LAB_DELAY).fit(logs[logs.batch <= "B27"], labs[labs.batch <= "B27"])
for quality in sensor.summary.qualities:
    print(quality.statement)

log, samples = logs[logs.batch == "B28"].copy(), labs[labs.batch == "B28"]
log.loc[log[TIME] > 0.8 * log[TIME].max(), "pressure"] += 300  # the vacuum starts to leak

with tempfile.TemporaryDirectory() as folder:
    sensor.save(folder)
    with LiveSensor(folder) as live:
        sent = -1.0
        for _, sample in samples.iterrows():
            estimate = live.read("B28", log[log[TIME].between(sent, sample[TIME], inclusive="right")])
            acid, sent = estimate.quality["acid_number"], sample[TIME]
            print(
                f"hour {sent:4.1f}: acid number {acid.value:5.1f} ({acid.lower:.1f} to {acid.upper:.1f}); "
                f"the lab will say {sample.acid_number}. {estimate.warning or ''}"
            )
            live.correct("B28", sample.to_dict())
