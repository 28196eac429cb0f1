from django.urls import include, path

urlpatterns = [path("", include("dispatch.console.urls"))]

handler400 = "dispatch.console.errors.bad_request"
handler404 = "dispatch.console.errors.not_found"
handler500 = "dispatch.console.errors.server_error"
