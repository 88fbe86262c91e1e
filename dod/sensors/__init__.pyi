from .resin_plant import simulate_plant as simulate_plant
from .sensor import SoftSensor as SoftSensor
from .streaming.live import LiveSensor as LiveSensor
