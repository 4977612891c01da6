FROM python:3.11-slim-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++
RUN python -m venv /opt/deedlog
WORKDIR /source
COPY . .
# hnswlib would otherwise be built for the CPU of the machine that builds the image.
RUN HNSWLIB_NO_NATIVE=1 /opt/deedlog/bin/pip install --no-cache-dir -c constraints.txt '.[notify,postgres]'

FROM python:3.11-slim-bookworm
COPY --from=build /opt/deedlog /opt/deedlog
# A new volume takes the owner of the folder that it is first mounted on.
RUN useradd --uid 10001 --home-dir /data --no-create-home deedlog \
    && install -d -m 700 -o deedlog -g deedlog /data /data/bus /data/published /nats \
       /followers/graph /followers/evaluator /followers/explainer /followers/bridge \
       /followers/summaries
ENV PATH=/opt/deedlog/bin:$PATH DEEDLOG_DIR=/data
USER 10001:10001
WORKDIR /data
CMD ["deedlog", "--help"]
