"""The update rules, one to a file."""

from typing import Any

from svdcl.methods.agem import AGem
from svdcl.methods.base import Rule
from svdcl.methods.derpp import DarkReplay
from svdcl.methods.er import ExperienceReplay
from svdcl.methods.er_ace import ErAce
from svdcl.methods.gdumb import GDumb
from svdcl.methods.gem import Gem
from svdcl.methods.hal import Hal
from svdcl.methods.icarl import Icarl
from svdcl.methods.joint import Joint
from svdcl.methods.oewc import OnlineEwc
from svdcl.methods.sgd import Sgd
from svdcl.methods.si import SynapticIntelligence

RULES: dict[str, type[Rule[Any]]] = {
    "sgd": Sgd,
    "joint": Joint,
    "er": ExperienceReplay,
    "agem": AGem,
    "gem": Gem,
    "hal": Hal,
    "icarl": Icarl,
    "oewc": OnlineEwc,
    "si": SynapticIntelligence,
    "derpp": DarkReplay,
    "er-ace": ErAce,
    "gdumb": GDumb,
}
