"""Fits two models, and writes them and their predictions into the folder that is named."""

import sys
from pathlib import Path

import joblib
import numpy as np
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

folder = Path(sys.argv[1])
iris = load_iris()
x, y = iris.data, iris.target_names[iris.target]
pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(x[::2], y[::2])
forest = RandomForestClassifier(n_estimators=20, random_state=0).fit(x[::2], y[::2])
joblib.dump(pipeline, folder / "pipeline.joblib")
joblib.dump(forest, folder / "forest.joblib", compress=3)
np.savez(folder / "expected.npz", x=x, pipeline=pipeline.predict_proba(x), forest=forest.predict_proba(x))
