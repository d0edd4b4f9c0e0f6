version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets:
      - std-error-handling
    rules:
      - text: assign, then test
        path: _test\.go$
  settings:
    depguard:
      rules:
        # Only the gateway and the state store reach a database. testkit, bench and demo play the application.
        connections:
          list-mode: lax
          files:
            - "$all"
            - "!$test"
            - "!**/internal/gateway/**"
            - "!**/internal/state/**"
            - "!**/internal/db/**"
            - "!**/internal/testkit/**"
            - "!**/internal/bench/**"
            - "!**/internal/demo/**"
          allow:
            - github.com/postern/postern/internal/db/catalog
            - github.com/postern/postern/internal/db/dsn
            - database/sql/driver
          deny:
            - pkg: github.com/postern/postern/internal/db
            - pkg: database/sql
            - pkg: modernc.org
            - pkg: github.com/jackc
            - pkg: github.com/go-sql-driver
        # What decides opens no connection and starts no program, nor imports what could.
        pure:
          list-mode: lax
          files:
            - "!$test"
            - "**/internal/refusal/**"
            - "**/internal/value/**"
            - "**/internal/expr/**"
            - "**/internal/sqlparse/**"
            - "**/internal/binder/**"
            - "**/internal/manifest/**"
            - "**/internal/policy/**"
            - "**/internal/schema/**"
            - "**/internal/db/catalog/**"
            - "**/internal/db/dsn/**"
            - "**/internal/paths/**"
          allow:
            - github.com/postern/postern/internal/refusal$
            - github.com/postern/postern/internal/value$
            - github.com/postern/postern/internal/expr$
            - github.com/postern/postern/internal/expr/function$
            - github.com/postern/postern/internal/sqlparse$
            - github.com/postern/postern/internal/binder$
            - github.com/postern/postern/internal/manifest$
            - github.com/postern/postern/internal/policy$
            - github.com/postern/postern/internal/schema$
            - github.com/postern/postern/internal/db/catalog$
            - github.com/postern/postern/internal/db/dsn$
            - github.com/postern/postern/internal/names$
            - github.com/postern/postern/internal/lazy$
            - github.com/postern/postern/internal/paths$
            - github.com/postern/postern/internal/jsonsize$
            - net/netip
            - net/url
          deny:
            - pkg: github.com/postern/postern
            - pkg: os/exec
            - pkg: net
        # In the gateway imports run down: history → undo → write → lineage → journal → query → render → scope.
        # Each rule names what a package may use of the gateway. Only history may use custom.
        scope:
          list-mode: lax
          files: ["**/gateway/internal/scope/**", "!$test"]
          deny: [{pkg: github.com/postern/postern/internal/gateway}]
        render:
          list-mode: lax
          files: ["**/gateway/internal/render/**", "!$test"]
          deny: [{pkg: github.com/postern/postern/internal/gateway}]
        query:
          list-mode: lax
          files: ["**/gateway/internal/query/**", "!$test"]
          allow:
            - github.com/postern/postern/internal/gateway/internal/scope
            - github.com/postern/postern/internal/gateway/internal/render
          deny: [{pkg: github.com/postern/postern/internal/gateway}]
        journal:
          list-mode: lax
          files: ["**/gateway/internal/journal/**", "!$test"]
          allow:
            - github.com/postern/postern/internal/gateway/internal/scope
            - github.com/postern/postern/internal/gateway/internal/query
          deny: [{pkg: github.com/postern/postern/internal/gateway}]
        lineage:
          list-mode: lax
          files: ["**/gateway/internal/lineage/**", "!$test"]
          allow:
            - github.com/postern/postern/internal/gateway/internal/scope
            - github.com/postern/postern/internal/gateway/internal/query
            - github.com/postern/postern/internal/gateway/internal/journal
          deny: [{pkg: github.com/postern/postern/internal/gateway}]
        write:
          list-mode: lax
          files: ["**/gateway/internal/write/**", "!$test"]
          allow:
            - github.com/postern/postern/internal/gateway/internal/scope
            - github.com/postern/postern/internal/gateway/internal/query
            - github.com/postern/postern/internal/gateway/internal/journal
            - github.com/postern/postern/internal/gateway/internal/lineage
          deny: [{pkg: github.com/postern/postern/internal/gateway}]
        undo:
          list-mode: lax
          files: ["**/gateway/internal/undo/**", "!$test"]
          allow:
            - github.com/postern/postern/internal/gateway/internal/scope
            - github.com/postern/postern/internal/gateway/internal/query
            - github.com/postern/postern/internal/gateway/internal/journal
            - github.com/postern/postern/internal/gateway/internal/lineage
            - github.com/postern/postern/internal/gateway/internal/write
          deny: [{pkg: github.com/postern/postern/internal/gateway}]
        custom:
          list-mode: lax
          files: ["**/gateway/internal/custom/**", "!$test"]
          allow:
            - github.com/postern/postern/internal/gateway/internal/scope
            - github.com/postern/postern/internal/gateway/internal/query
          deny: [{pkg: github.com/postern/postern/internal/gateway}]
        # The developer's tools know nothing of a running server, nor of what checks their work.
        dev:
          list-mode: lax
          files: ["**/internal/dev/**", "!$test"]
          deny:
            - pkg: github.com/postern/postern/internal/app
            - pkg: github.com/postern/postern/internal/gateway
            - pkg: github.com/postern/postern/internal/lint
            - pkg: github.com/postern/postern/internal/policytest
        lint:
          list-mode: lax
          files: ["**/internal/lint/**", "!$test"]
          deny:
            - pkg: github.com/postern/postern/internal/app
            - pkg: github.com/postern/postern/internal/dev/testrun
            - pkg: github.com/postern/postern/internal/policytest
        # Only what serves or repeats a tool's call imports a top-level package.
        internal:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/protocol/**"
            - "!**/internal/console/**"
            - "!**/internal/approval/**"
          allow:
            - github.com/postern/postern/internal
          deny:
            - pkg: github.com/postern/postern
    gocritic:
      enabled-checks: [ruleguard]
      settings:
        ruleguard:
          failOn: all
          rules: ${base-path}/internal/lintrules/rules.go
    misspell:
      # Portuguese argument names, and a stem of SQLite's type rules.
      ignore-rules: [limite, cliente, clientes, doub]
formatters:
  enable:
    - gofmt
