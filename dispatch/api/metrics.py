from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from dispatch.api.messages import Request, Response
from dispatch.api.routes import route
from dispatch.services.metrics import Scrape


@route("GET", "/metrics", who="key")
def get_metrics(request: Request) -> Response:
    """Prometheus metrics of the capabilities that this key may call."""
    return Response(generate_latest(Scrape(request.principal)), content_type=CONTENT_TYPE_PLAIN_0_0_4)
