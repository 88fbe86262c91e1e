from .live import LiveSensor as LiveSensor
from .resin_plant import simulate_plant as simulate_plant
from .sensor import SoftSensor as SoftSensor
