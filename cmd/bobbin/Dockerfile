# From the root of a clone: docker build --file cmd/bobbin/Dockerfile --tag bobbin .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN export CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
 && go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/bin/bobbin ./cmd/bobbin \
 && sh cmd/bobbin/notices.sh /out/THIRD_PARTY_NOTICES.txt \
 && mkdir -p /out/volume/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/bobbin /usr/local/bin/bobbin
COPY --from=build /out/THIRD_PARTY_NOTICES.txt /
COPY --from=build --chown=65532:65532 /out/volume/ /
USER 65532:65532
# This address is not loopback, so the server wants a key, or --insecure.
ENV BOBBIN_DATA=/data BOBBIN_LISTEN=0.0.0.0:9324
VOLUME /data
EXPOSE 9324
ENTRYPOINT ["/usr/local/bin/bobbin"]
CMD ["serve"]
