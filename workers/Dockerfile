FROM python:3.11-slim

COPY pyproject.toml constraints.txt README.md /source/
COPY pipeline /source/pipeline
COPY workers /source/workers
COPY migrations /source/migrations
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --create-home --uid 10001 fitmill

USER fitmill
WORKDIR /home/fitmill
CMD ["fitmill", "worker"]
