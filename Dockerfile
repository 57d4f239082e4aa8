# The image of a node. docs/deploy.md says how to run it.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /skein ./cmd/skein

# Debian gives the shell action a shell, and is a base for images that add MCP servers. curl is for health checks.
FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home skein \
 && install -d -o skein -g skein -m 700 /var/lib/skein \
 && install -d /etc/skein
COPY --from=build /skein /usr/local/bin/skein
USER 10001
# skein reads skein.toml from the working folder.
WORKDIR /etc/skein
ENV SKEIN_DATA=/var/lib/skein/data
VOLUME /var/lib/skein
EXPOSE 4222 6222 8722
ENTRYPOINT ["skein"]
CMD ["node"]
