from .errors import InputError as InputError
from .faces.face import Face as Face
from .faces.pose import estimate_pose as estimate_pose
from .faces.preparation import Preparation as Preparation
from .prepared.filling import prepare as prepare
from .prepared.store import PreparedSet as PreparedSet

__all__ = ["Face", "InputError", "Preparation", "PreparedSet", "estimate_pose", "prepare"]
