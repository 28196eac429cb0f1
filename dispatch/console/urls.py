import importlib
import pkgutil

from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, include, path
from django.views.i18n import set_language

from dispatch.console import pages, reference, sign_in
from dispatch.console.views import routes

for module in pkgutil.walk_packages(pages.__path__, f"{pages.__name__}."):
    importlib.import_module(module.name)

urlpatterns: list[URLPattern | URLResolver] = [
    path("login/", sign_in.with_password, name="login"),
    path("login/<token>/", sign_in.with_link),
    path("setup/<token>/", sign_in.first_admin),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("language/", set_language, name="language"),
    path("api/v1/docs", reference.reference),
    path("api/v1/docs/", reference.reference),
    # Fixed paths go first, and `<path:…>` last, so that the order of modules does not matter.
    *(
        path(route.pattern, route.view, name=route.view.__name__)
        for route in sorted(routes, key=lambda route: ("<path:" in route.pattern, route.pattern.count("<")))
    ),
]
if settings.REACH_OIDC_ISSUER:
    urlpatterns.append(path("oidc/", include("dispatch.console.oidc")))
