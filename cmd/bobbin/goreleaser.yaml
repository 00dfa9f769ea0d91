# From the root of a clone: goreleaser release --config cmd/bobbin/goreleaser.yaml --snapshot --clean
version: 2
project_name: bobbin

builds:
  - main: ./cmd/bobbin
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post:
        - cmd: sh cmd/bobbin/notices.sh dist/notices_{{ .Os }}_{{ .Arch }}/THIRD_PARTY_NOTICES.txt
          env: ["GOOS={{ .Os }}", "GOARCH={{ .Arch }}"]

archives:
  - formats: [tar.gz]
    name_template: "bobbin_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files:
      - README.md
      - CHANGELOG.md
      - docs/**
      # The pages link to these, so they keep their paths.
      - cmd/bobbin/alerts.yaml
      - cmd/bobbin/chart
      - cmd/bobbin/compose.yaml
      - server/client/examples
      - server/openapi.yaml
      - {src: cmd/bobbin/bobbin.service, strip_parent: true}
      - {src: cmd/bobbin/alerts.yaml, strip_parent: true}
      - {src: "dist/notices_{{ .Os }}_{{ .Arch }}/THIRD_PARTY_NOTICES.txt", strip_parent: true}

checksum:
  name_template: checksums.txt

# It only writes to dist/, so it needs no forge and no token.
release:
  disable: true
