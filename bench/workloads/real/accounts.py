import django
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.management import call_command

from bench.workloads import stamp
from bench.workloads.real import output
from runner import task

settings.configure(
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": output("site.db")}},
)
django.setup()
call_command("migrate", verbosity=0)
users = get_user_model().objects
users.bulk_create([users.model(username=f"user{n}") for n in range(500)], ignore_conflicts=True)


def work(path):
    stamp(path)
    return len([user.username for user in users.filter(is_active=True)])


job = task(work)
