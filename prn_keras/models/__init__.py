"""The paper's networks, built with the functional API."""
