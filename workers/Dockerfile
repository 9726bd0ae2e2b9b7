FROM python:3.15-slim

COPY pyproject.toml constraints.txt README.md /source/
COPY pipeline /source/pipeline
COPY workers /source/workers
COPY migrations /source/migrations
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[ode]' \
    && useradd --create-home --uid 10001 fitmill

USER fitmill
WORKDIR /home/fitmill
# Compile the integrator now, into this user's cache, so that no container has to.
RUN python -c "import fitmill; fitmill.fit({'t': [0, 1], 'x': [2, 1]}, 'dx/dt = -k*x; x(0) = 2')"
CMD ["fitmill", "worker"]
