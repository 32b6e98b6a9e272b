from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from bench.workloads import stamp
from runner import task

images, labels = load_digits(return_X_y=True)


def work(path):
    stamp(path)
    return RandomForestClassifier(10).fit(images[:1200], labels[:1200]).score(images[1200:], labels[1200:])


job = task(work)
