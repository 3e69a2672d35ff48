"""Going through a network's layers and variables, by Keras's public API."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import keras


def every_layer(layer: keras.Layer, path: str = "") -> Iterator[tuple[str, keras.Layer]]:
    """A model's layers go by their names, and a layer's own by the attributes that hold them."""
    yield path, layer
    if isinstance(layer, keras.Model):
        inner = [((each.name,), each) for each in layer.layers]
    else:
        public = {name: value for name, value in vars(layer).items() if not name.startswith("_")}
        inner = keras.tree.flatten_with_path(public)
    for keys, each in inner:
        if isinstance(each, keras.Layer):
            yield from every_layer(each, "/".join([path, *map(str, keys)]))


def named_variables(networks: Mapping[str, keras.Layer]) -> dict[str, keras.Variable]:
    """The networks' variables in Keras's order, under names that are the same in every process."""
    named = {}
    for name, network in networks.items():
        owner = {id(v): path for path, layer in every_layer(network, name) for v in layer.variables}
        for variable in network.variables:
            key = f"{owner[id(variable)]}/{variable.name}"
            while key in named:  # a foreign layer may hide several of one name
                key += "'"
            named[key] = variable
    return named


def set_precision(networks: Iterable[keras.Layer], precision: str) -> None:
    """The weights stay float32 in every case."""
    for _, layer in chain.from_iterable(map(every_layer, networks)):
        layer.dtype_policy = precision if precision == "float32" else f"mixed_{precision}"


def replay(network: keras.Model, image: Any, call: Callable) -> list[Any]:
    """Its outputs for a new `keras.Input`, with each layer run as `call(layer, *its arguments)`."""
    if isinstance(network, keras.Sequential):
        network = keras.Model(network.inputs[0], network.outputs[0])
    inputs = keras.tree.pack_sequence_as(network.input, [image])
    return keras.models.clone_model(network, inputs, lambda layer: layer, call).outputs


def set_trainable(network: keras.Layer, trainable: bool) -> None:
    """Layer by layer: `model.trainable = True` leaves frozen those that were frozen singly."""
    for _, layer in every_layer(network):
        layer.trainable = trainable
