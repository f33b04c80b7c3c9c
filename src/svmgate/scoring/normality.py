"""Which of an anomaly task's labels means normal."""

import re

import numpy as np

from svmgate.base.arrays import Array
from svmgate.models.words import label_indices, number

_NORMAL = re.compile(
    r"(is )?(normal|ok|okay|good|healthy|nominal|benign|inlier|pass(ed)?|none|baseline|valid|legit\w*"
    r"|genuine|fine|clean|regular|(no|non|not) ?(fault|anomal|fail|defect|error|fraud|attack)\w*)"
)
_FAULT = re.compile(
    r"(.* )?(anomal|abnormal|fault|fail|defect|error|fraud|attack|outlier|bad|broken|alarm|malicious"
    r"|damage|not ok|nok|ng\b).*"
)
_TRUTH = {"yes": 1.0, "y": 1.0, "no": 0.0, "n": 0.0}
# Anomalies are rare, so a label on this share of the training rows is the normal one.
USUAL_SHARE = 0.75


def meanings(y: Array, column: str | None = None, training: bool = False) -> dict[str, bool]:
    """For each label, whether it means normal; nothing where the labels do not say.

    Words such as "ok" and "fault" decide first. Then does the name of a column of flags, such as
    `is_anomaly`, then the commonest label in `training`, and last the habits that 0 and +1 are normal.
    """
    distinct, counts = np.unique(y.astype(str), return_counts=True)
    labels = distinct.tolist()
    normal = [label for label in labels if _NORMAL.fullmatch(_words(label))]
    others = [label for label in labels if not _FAULT.fullmatch(_words(label))]
    if normal or (len(others) < min(len(labels), 2)):
        return {label: label in (normal or others) for label in labels}
    flags = {label: _TRUTH.get(label.lower(), number(label)) for label in labels}
    values, name = set(flags.values()), _words(column or "")
    if values <= {0, 1} and (_NORMAL.fullmatch(name) or _FAULT.fullmatch(name)):
        return {label: flag == bool(_NORMAL.fullmatch(name)) for label, flag in flags.items()}
    if training and counts.max(initial=0) >= max(USUAL_SHARE * len(y), 1):
        return {label: label == labels[counts.argmax()] for label in labels}
    # Among several codes, 0 is "no fault" only if it is the commonest by far.
    zeros = sum(count for count, flag in zip(counts, flags.values(), strict=True) if flag == 0)
    usual = 1 if values <= {1, -1} else 0 if zeros and (len(values) <= 2 or 2 * zeros >= len(y)) else None
    if usual is not None:
        return {label: flag == usual for label, flag in flags.items()}
    return {label: label in others for label in labels} if len(others) < len(labels) else {}


def anomalies(y: Array, trained: dict[str, bool]) -> Array | None:
    """Which labels mean an anomaly, if they say. The `meanings` in training hold for labels like those."""
    places = label_indices(y, list(trained))
    normal = np.array([*trained.values(), False])[places]
    if normal.any() or (places >= 0).all():
        return ~normal
    meant = meanings(y)
    return np.array([not meant[label] for label in y.astype(str).tolist()]) if meant else None


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))).lower()
