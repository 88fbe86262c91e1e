from .accuracy import measure as measure
from .adaptive import adapt as adapt
from .predictor import Predictor as Predictor
from .ranking import compare as compare
from .result import Comparison as Comparison
from .screening import screen as screen
from .selection import select_inputs as select_inputs
from .splits import split_rows as split_rows
