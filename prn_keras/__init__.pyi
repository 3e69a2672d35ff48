from .evaluation.embedding import embed as embed
from .evaluation.scoring import evaluate as evaluate
from .explanation import explain as explain
from .export.exporter import export_model as export_model
from .gradient_scale import GradientScale as GradientScale
from .layers.relations import PairwiseRelations as PairwiseRelations
from .layers.roi_projection import RoIProjection as RoIProjection
from .losses.margin import OrientationTolerantMargin as OrientationTolerantMargin
from .losses.triplets import PairwiseLoss as PairwiseLoss
from .losses.triplets import TripletRatioLoss as TripletRatioLoss
from .models.backbone import build_backbone as build_backbone
from .models.face_models import build_fusion as build_fusion
from .models.face_models import build_model_a as build_model_a
from .models.face_models import build_model_b as build_model_b
from .models.face_models import build_model_c as build_model_c
from .models.identity_state import build_identity_state as build_identity_state
from .models.imagenet import build_imagenet_backbone as build_imagenet_backbone
from .models.loading import load_model as load_model
from .models.prn import build_prn as build_prn
from .plots.gradient_scale import plot_gradient_scale as plot_gradient_scale
from .recognizer import Recognizer as Recognizer
from .report import write_report as write_report
from .tables import figures_table as figures_table
from .training.config import load_config as load_config
from .training.trainer import train as train

__all__ = [
    "GradientScale",
    "OrientationTolerantMargin",
    "PairwiseLoss",
    "PairwiseRelations",
    "Recognizer",
    "RoIProjection",
    "TripletRatioLoss",
    "build_backbone",
    "build_fusion",
    "build_identity_state",
    "build_imagenet_backbone",
    "build_model_a",
    "build_model_b",
    "build_model_c",
    "build_prn",
    "embed",
    "evaluate",
    "explain",
    "export_model",
    "figures_table",
    "load_config",
    "load_model",
    "plot_gradient_scale",
    "train",
    "write_report",
]
