from bench.workloads import wordcount
from runner import task

count = task(wordcount.count)
