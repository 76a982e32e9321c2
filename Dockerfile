# The build image needs Go and the CA roots. The result needs no base at all.
ARG BUILD_IMAGE=golang:1.26
ARG BASE_IMAGE=scratch

FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd/gpu-metrics-adapter cmd/gpu-metrics-adapter
COPY internal internal
COPY pkg pkg
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -o /gpu-metrics-adapter \
    -ldflags "-s -w -X $(go list -m)/internal/base/buildinfo.version=$VERSION" ./cmd/gpu-metrics-adapter

FROM $BASE_IMAGE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /gpu-metrics-adapter /gpu-metrics-adapter
USER 65532:65532
EXPOSE 10250
ENTRYPOINT ["/gpu-metrics-adapter"]
