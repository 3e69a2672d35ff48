"""The command that sorts photos by person."""

import json
from typing import Any

import prn_keras
from prn_keras.curation.groups_page import groups_summary


def cluster(as_json: bool = False, **options: Any) -> None:
    found = prn_keras.cluster(**options)
    print(json.dumps(found) if as_json else groups_summary(found))
