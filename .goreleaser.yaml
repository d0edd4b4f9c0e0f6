# See CONTRIBUTING.md.
version: 2
project_name: postern

env:
  - CGO_ENABLED=0

before:
  hooks:
    - npm ci --prefix packaging --ignore-scripts --no-audit --no-fund
    - node packaging/completions.js

builds:
  - main: ./cmd/postern
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    # The commit is the one that the go command stamps.
    ldflags: ["-s -w -X github.com/postern/postern/internal/version.release=v{{ .Version }}"]
    hooks:
      post:
        - node packaging/bundle.js "{{ .Path }}" {{ .Os }} {{ .Version }} dist/postern_{{ .Version }}_{{ .Os }}_{{ .Arch }}.mcpb
        - node packaging/npm.js "{{ .Path }}" {{ .Os }} {{ .Arch }} {{ .Version }} dist

archives:
  - name_template: "postern_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - docs
      - src: packaging/completions/*
        dst: completions

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: dist/*.mcpb
    - glob: dist/*.tgz
    - glob: dist/server.json

snapshot:
  version_template: "{{ incpatch .Version }}-snapshot"

release:
  draft: true
  extra_files:
    - glob: dist/*.mcpb
    - glob: dist/*.tgz
    - glob: dist/server.json
