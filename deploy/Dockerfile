# The image of the controller-manager and the agent. Build it with `make image`, which prepares the context.
FROM scratch
# For clusters whose credentials name no CA of their own, and for exec plugins.
COPY ca-certificates.crt /etc/ssl/certs/
ARG TARGETARCH
COPY $TARGETARCH/ /
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/controller-manager"]
