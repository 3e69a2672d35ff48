"""Detectors find faces. The table holds names, so that one is imported only where it runs."""

DETECTORS = {"mtcnn": "data_tools.faces.detectors.mtcnn:Mtcnn"}
