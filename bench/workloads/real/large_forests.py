from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from bench.workloads import stamp
from runner import task

images, labels = load_digits(return_X_y=True)


def work(path):
    """About a second."""
    stamp(path)
    return RandomForestClassifier(300, random_state=0).fit(images, labels).n_classes_


job = task(work)
