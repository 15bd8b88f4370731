"""The console: static files that use the same API, and the same guard, as any other client."""

from hashlib import sha256
from pathlib import Path

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

_STATIC = Path(__file__).parent / "static"
# Not from `mimetypes`, which on Windows may call a script plain text. A browser would then refuse it.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".LICENSE": "text/plain",
}


def mount(app: FastAPI) -> None:
    """Serve the page at / and its files under /console/, to anyone: they hold nothing of any project's."""
    files = {
        path.relative_to(_STATIC).as_posix(): (path.read_bytes(), _TYPES[path.suffix])
        for path in _STATIC.rglob("*")
        if path.suffix in _TYPES
    }

    async def send_file(request: Request) -> Response:
        if (name := request.path_params.get("name", "index.html")) not in files:
            raise HTTPException(404)
        content, media_type = files[name]
        headers = {"ETag": f'"{sha256(content).hexdigest()[:24]}"', "Cache-Control": "no-cache"}
        if headers["ETag"] in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(content, headers=headers, media_type=media_type)

    for path in ("/", "/console/{name:path}"):
        app.add_route(path, send_file, include_in_schema=False)
