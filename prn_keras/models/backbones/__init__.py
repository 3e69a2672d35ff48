"""Networks from an aligned crop to a feature map. `contract.py` says what each must give."""
