version: "2"

run:
  build-tags: [openclaw, release]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - lll
    - misspell
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - testifylint
    - unconvert
    - unparam
    - usetesting
  settings:
    gocognit:
      min-complexity: 20 # tests may go up to 40, by an exclusion below
    gocritic:
      enabled-checks: [ruleguard]
      settings:
        ruleguard:
          rules: ${base-path}/tools/lint/rules.go
          failOn: all # otherwise rules that do not load are skipped silently
    lll:
      line-length: 140
      tab-width: 4
    staticcheck:
      # Its defaults, without the three that need every dependency analysed, which doubles the time.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -SA4017, -SA4023, -SA5012]
    testifylint:
      disable: [require-error]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [unparam]}
      - {path: _test\.go, linters: [gocognit], text: 'cognitive complexity (2\d|3\d|40) of'}
      # These methods implement the interfaces of package store, which has their comments.
      - {path: store/(tables|queue)/, linters: [revive], text: exported (method|function) .* should have comment}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/macp-host/macp-host]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
