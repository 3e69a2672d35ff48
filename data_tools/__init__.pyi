from .errors import InputError as InputError
from .faces import Face as Face
from .faces import Preparation as Preparation
from .pose import estimate_pose as estimate_pose
from .prepared_set import PreparedSet as PreparedSet
from .preparing import prepare as prepare

__all__ = ["Face", "InputError", "Preparation", "PreparedSet", "estimate_pose", "prepare"]
