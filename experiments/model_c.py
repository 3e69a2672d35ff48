"""Model C: the global feature and PRN⁺. Train it, reload its SavedModel, and score LFW.

    python experiments/model_c.py --data prepared/train --lfw lfw --out runs/C --backbone runs/A

docs/training.md has the presets and settings.
"""

from argparse import Namespace

import prn_keras
from prn_keras.cli import scripts


def main(args: Namespace) -> None:
    config = prn_keras.load_config(args.preset, args.config, args.set)
    prn_keras.train("C", args.data, args.out, config, backbone=args.backbone)
    if not scripts.is_chief():
        return

    lfw = prn_keras.evaluate("lfw", args.lfw, model=args.out / "saved_model")
    print(f"Model C on LFW: {lfw['accuracy']:.2%} ± {lfw['accuracy_std']:.2%} (the paper: 99.76%)")


if __name__ == "__main__":
    scripts.run_training(main, scripts.training_parser(__doc__))
