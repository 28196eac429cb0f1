import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "reach_site.settings")
django.setup(set_prefix=False)

from dispatch.api.handler import Application  # noqa: E402  (models need the setup above)

application = Application()
