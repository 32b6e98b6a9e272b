from runner import task

# 100 bytes of JSON.
RECORD = {
    "id": 1234567,
    "price": 19.25,
    "note": "the quick brown fox jumps over the lazy dog, and runs far off",
}


@task
def consume(records):
    return len(records)


@task
def produce(count):
    return [RECORD] * count
