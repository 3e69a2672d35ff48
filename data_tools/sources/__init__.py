"""What lists photos: folders, VGGFace2, RecordIO and ORL."""
