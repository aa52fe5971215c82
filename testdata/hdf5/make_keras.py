"""Writes the Keras fixtures. It needs keras, and a backend that KERAS_BACKEND names."""

from pathlib import Path

import keras
import numpy as np

HERE = Path(__file__).parent

if __name__ == "__main__":
    model = keras.Sequential(
        [keras.Input((3,)), keras.layers.Dense(2), keras.layers.Dense(1, dtype="bfloat16")], name="tiny"
    )
    model.set_weights([np.arange(6).reshape(3, 2), np.array([0.5, -0.5]), np.array([[1.5], [2]]), np.array([3])])
    model.save(HERE / "model.keras")
    model.save(HERE / "legacy.h5")
    model.save_weights(HERE / "model.weights.h5")
    model.save_weights(HERE / "sharded.weights.json", max_shard_size=30 / 2**30)
