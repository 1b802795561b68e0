ARG BASE=python:3.11-slim

FROM ${BASE} AS build
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY operator /source/operator
RUN python3 -m venv /app && /app/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM ${BASE}
COPY --from=build /app /app
ENV PATH=/app/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["verticalsizer"]
CMD ["run"]
