"""Bad ways to answer a delivery. Each takes the request and the result that a good agent would have sent."""

import asyncio
import gzip
import json

from aiohttp import web

_MIB = 2**20
_LONGER_THAN_ANY_TIMEOUT = 30
_GZIP = {"Content-Encoding": "gzip"}
_BOMB = gzip.compress(bytes(_MIB)) * 256


async def hang(request, result):
    await asyncio.sleep(_LONGER_THAN_ANY_TIMEOUT)
    return web.json_response(result)


async def drip(request, result):
    response = web.StreamResponse()
    await response.prepare(request)
    for _ in range(_LONGER_THAN_ANY_TIMEOUT * 10):
        await response.write(b" ")
        await asyncio.sleep(0.1)
    return response


async def reset(request, result):
    request.transport.abort()
    return web.Response()


async def break_off(request, result):
    request.transport.write(b'HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{"work":')
    request.transport.close()
    return web.Response()


async def babble(request, result):
    request.transport.write(b"\x00\xff this is not HTTP\r\n\r\n")
    request.transport.close()
    return web.Response()


async def crash(request, result):
    return web.Response(status=500, body=b"\x00\xff\xfe Internal Server Error")


async def huge(request, result):
    return web.Response(body=b"x" * (3 * _MIB))


async def bomb(request, result):
    return web.Response(body=_BOMB, headers=_GZIP)


async def compressed(request, result):
    return web.Response(body=gzip.compress(json.dumps(result).encode()), headers=_GZIP)


async def badly_compressed(request, result):
    return web.Response(body=b"this is not gzip", headers=_GZIP)


async def undecodable(request, result):
    return web.Response(body=b"\xff\xfe\x00\xed\xa0\x80", content_type="application/json")


async def unknown_charset(request, result):
    return web.Response(body=b"{}", headers={"Content-Type": "application/json; charset=no-such"})


LEAVE_DOUBT = (hang, drip, reset, break_off, babble, crash, badly_compressed)
SPOIL_THE_RESULT = (huge, bomb, undecodable, unknown_charset)
