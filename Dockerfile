# larb, crun and git, for CI. docs/ci.md says how to run it.
ARG GO_IMAGE=docker.io/library/golang:1.26-bookworm
# Commands see this image's programs, so name one that has your toolchain. It needs apt-get.
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=development
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X larb/cmd/internal/app.release=$VERSION" -o /out/ ./cmd/...

FROM $BASE_IMAGE
USER root
# The home is open to all, so that the image runs as whichever uid owns the checkout.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates crun git \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -m 1777 /home/larb /work
COPY --from=build /out/ /usr/local/bin/
ENV HOME=/home/larb
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["larb"]
CMD ["--help"]
