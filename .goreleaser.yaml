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
        - go run -C packaging/image . "{{ .Path }}" {{ .Os }} {{ .Arch }} {{ .Version }} ../../LICENSE ../../dist/postern_{{ .Version }}_{{ .Os }}_{{ .Arch }}.oci.tar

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

nfpms:
  - formats: [deb]
    file_name_template: "postern_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    description: A guarded way for AI agents into a database, over MCP
    maintainer: The Postern authors <postern@example.invalid>
    section: database
    dependencies: [ca-certificates, init-system-helpers, passwd]
    scripts:
      postinstall: packaging/deb/postinst
      preremove: packaging/deb/prerm
      postremove: packaging/deb/postrm
    contents:
      - {src: packaging/deb/postern.service, dst: /usr/lib/systemd/system/postern.service, file_info: {mode: 0644}}
      - {src: packaging/deb/default, dst: /etc/default/postern, type: config, file_info: {mode: 0600}}
      # The state's default place is beside the manifest, where the service may not write.
      - {src: /var/lib/postern, dst: /etc/postern/.postern, type: symlink}
      - {src: LICENSE, dst: /usr/share/doc/postern/copyright}
      - {src: README.md, dst: /usr/share/doc/postern/README.md}
      - {src: docs, dst: /usr/share/doc/postern/docs, type: tree}
      - {src: packaging/completions/postern.bash, dst: /usr/share/bash-completion/completions/postern}
      - {src: packaging/completions/_postern, dst: /usr/share/zsh/vendor-completions/_postern}
      - {src: packaging/completions/postern.fish, dst: /usr/share/fish/vendor_completions.d/postern.fish}

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: dist/*.mcpb
    - glob: dist/*.tgz
    - glob: dist/*.oci.tar
    - glob: dist/server.json

snapshot:
  version_template: "{{ incpatch .Version }}-snapshot"

release:
  draft: true
  extra_files:
    - glob: dist/*.mcpb
    - glob: dist/*.tgz
    - glob: dist/*.oci.tar
    - glob: dist/server.json
