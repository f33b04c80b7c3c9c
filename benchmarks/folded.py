"""Engine `folded` with its default settings, beside a tuned RBF SVM in floating point."""

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmgate
from benchmarks.common import print_table, split

SETS = ("sonar", "digits", "satimage", "pendigits", "letter")


def measure(name):
    X, X_test, y, y_test = split(name)
    model = svmgate.train(X, y, engine="folded")
    svm = make_pipeline(StandardScaler(), GridSearchCV(SVC(), {"C": [1, 10, 100]}, cv=3)).fit(X, y)
    up5k, hx8k = (svmgate.synthesize(model, device) for device in ("up5k", "hx8k"))
    return {
        "data": name,
        "vectors": model.settings["vectors"],
        "weight bits": model.settings["weight_bits"],
        "accuracy": f"{np.mean(model.predict(X_test) == y_test):.1%}",
        "RBF SVM": f"{svm.score(X_test, y_test):.1%}",
        "clocks a result": f"{up5k['interval_cycles']:,}",
        "block RAMs": up5k["brams"],
        "UP5K cells": up5k["cells"],
        "UP5K MHz": round(up5k["fmax_mhz"]),
        "HX8K cells": hx8k["cells"],
        "HX8K MHz": round(hx8k["fmax_mhz"]),
    }


if __name__ == "__main__":
    print_table([measure(name) for name in SETS])
