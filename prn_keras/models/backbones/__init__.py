"""Networks from an aligned crop to a feature map. `contract.py` says what each must give."""

# What `backbone.imagenet` may be, and the function that builds it from the settings and the crop's
# size. They stand here by name, so that settings load without Keras.
BACKBONES = {
    "none": "prn_keras.models.backbones.resnet:from_settings",
    "timm/resnet18.a1_in1k": "prn_keras.models.backbones.imagenet:from_settings",
    "timm/resnet50.a1_in1k": "prn_keras.models.backbones.imagenet:from_settings",
}
