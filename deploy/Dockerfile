# From the root of the repository:
#   docker build -f deploy/Dockerfile --build-arg VERSION=$(git describe --tags --always --dirty) -t quorill .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# The build does not see .git. Without VERSION, `quorill --version` says devel.
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-X main.release=$VERSION" -o /out/quorill ./cmd/quorill && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/quorill /quorill
COPY --from=build --chown=65532:65532 /out/data /data
COPY --from=build --chown=65532:65532 /out/data /tmp
USER 65532:65532
ENV QUORILL_DIR=/data
VOLUME /data
EXPOSE 6379 6380 6381 26379
ENTRYPOINT ["/quorill"]
CMD ["serve"]
