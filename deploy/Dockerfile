# The image of the controller-manager and the agent. Build it with `make image`, or with the repository's root as the
# context.

# Go cross-compiles, so this stage runs natively for every target platform.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/atoll-federation/atoll/federation/internal/version.stamped=$VERSION" \
    -o /out/ ./cmd/controller-manager ./cmd/member-agent

FROM scratch
# For clusters whose credentials name no authority of their own.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/controller-manager /out/member-agent /
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/controller-manager"]
