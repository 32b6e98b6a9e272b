from sentence_transformers import SentenceTransformer

from bench.workloads import stamp
from runner import task

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")


def work(path):
    stamp(path)
    return float(model.encode([f"Order {n} left the depot this morning." for n in range(8)]).sum())


job = task(work)
