"""Textbook control charts. They show signals; alarms come from the monitor alone."""

from varisource.spc.charts.base import ControlChart, State, Trace
from varisource.spc.charts.cusum import Cusum
from varisource.spc.charts.drawing import Drawing, draw
from varisource.spc.charts.ewma import Ewma
from varisource.spc.charts.hotelling import Hotelling
from varisource.spc.charts.mewma import Mewma, mewma_limit
from varisource.spc.charts.process import JointProcess, Process
from varisource.spc.charts.shewhart import Individuals, MovingRange, XbarR, XbarS
from varisource_schemas.charts import ChartOptions

__all__ = [
    "ChartOptions",
    "ControlChart",
    "Cusum",
    "Drawing",
    "Ewma",
    "Hotelling",
    "Individuals",
    "JointProcess",
    "Mewma",
    "MovingRange",
    "Process",
    "State",
    "Trace",
    "XbarR",
    "XbarS",
    "draw",
    "mewma_limit",
]
