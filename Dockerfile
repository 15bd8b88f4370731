# Untried: no Docker engine has built this file. See docs/deployment.md.
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/remit UV_PYTHON_DOWNLOADS=never
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra all --no-install-project
COPY README.md LICENSE ./
COPY src src
RUN uv sync --frozen --no-dev --extra all --no-editable

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 remit
COPY --from=build /opt/remit /opt/remit
ENV PATH=/opt/remit/bin:$PATH PYTHONUNBUFFERED=1
USER remit
# Mount or copy the agent's files here.
WORKDIR /agent
EXPOSE 8000
ENTRYPOINT ["remit"]
CMD ["--help"]
